# Objects, not an archive, so that their functions are linked in place of the product's.
file(GLOB world_sources CONFIGURE_DEPENDS world/*.c)
add_library(fake_world OBJECT ${world_sources})
target_link_libraries(fake_world PUBLIC gpufleet_reconcilers)
target_link_options(fake_world INTERFACE -Wl,--wrap=cloud_call_stats)

file(GLOB scenario_sources CONFIGURE_DEPENDS *.c scripts/*.c)
add_library(scenarios OBJECT ${scenario_sources})
target_link_libraries(scenarios PUBLIC fake_world)
target_link_options(scenarios INTERFACE -Wl,--wrap=ssh_open,--wrap=ssh_host_key,--wrap=configure_ask_versions
                    -Wl,--wrap=configure_apply,--wrap=configure_ask_client_address,--wrap=health_check
                    -Wl,--wrap=rank_link_open,--wrap=rank_link_close,--wrap=rank_call,--wrap=rank_await
                    -Wl,--wrap=rank_confirm,--wrap=ssh_exec_read
                    -Wl,--wrap=rank_fetch_log,--wrap=fd_watcher_add
                    -Wl,--wrap=join_open,--wrap=activity_probe,--wrap=driver_gives_notice)

add_executable(simulate)
target_link_libraries(simulate PRIVATE scenarios fake_world)
add_test(NAME simulation COMMAND simulate 200)
add_test(NAME simulation_runs COMMAND simulate --runs 50)
add_test(NAME simulation_scripts COMMAND simulate --scripts)
add_test(NAME simulation_replays
         COMMAND bash -ec [[one=$("$0" --seed 7 2>&1 | grep ^time) && test "$one" = "$("$0" --seed 7 2>&1 | grep ^time)"]]
                 $<TARGET_FILE:simulate>)

# Links the simulation with a copy of one source file in which `right` has become `wrong`. The test
# passes only if the promise is found broken, so it also fails once the text is no longer there.
# A last argument names the script to play, for a bug that only one seed in hundreds would show.
function(plant_bug name promise source right wrong)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${source})
  file(READ ${PROJECT_SOURCE_DIR}/${source} text)
  string(FIND "${text}" "${right}" position)
  if(position EQUAL -1)
    message(WARNING "${source} no longer holds the text that the planted bug ${name} replaces")
  endif()
  string(REPLACE "${right}" "${wrong}" text "${text}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${name}.new "${text}")
  configure_file(${CMAKE_CURRENT_BINARY_DIR}/${name}.new ${name}.c COPYONLY)

  add_executable(simulate_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  target_link_libraries(simulate_${name} PRIVATE scenarios fake_world)
  set_target_properties(simulate_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME simulation_catches_${name} COMMAND simulate_${name} --find "${promise}" ${ARGN})
endfunction()

plant_bug(leak "no leak" reconcilers/instance/decide.c
          "if (!instance_may_have_resources(f))"
          "if (!launch_has_id(f->launch))"
          a_machine_whose_id_was_never_recorded_goes_with_its_fleet)
plant_bug(double "no double rental" reconcilers/instance/decide.c
          "may_create && f->can_repeat_create" "may_create")
plant_bug(wrong_delete "no wrong delete" reconcilers/instance/observe.c
          "why.kind == ERR_NOT_FOUND && is_settled" "why.kind != ERR_THROTTLED && is_settled"
          an_unlisted_machine_is_kept_when_the_cloud_does_not_answer_for_it)
plant_bug(overspending "spending limit" reconcilers/scheduling/cost_limits.c
          "sum->committed.cost + item->price * item->count > limit"
          "sum->committed.cost > limit"
          an_update_replaces_only_what_the_budget_has_room_for)
plant_bug(hidden_bill "true status" reconcilers/backend/status.c
          "ctx->totals.cost + unmanaged->cost" "ctx->totals.cost")
plant_bug(open_port "true status" reconcilers/fleet/firewall.c
          "if (job->regions.len == 0 ||" "if (job->regions.len <= 1 ||")
plant_bug(lost_data "no lost data" reconcilers/instance/volumes.c
          "!text_equal(volume->made_for, ctx->instance->machine_name) ||" ""
          a_rejected_launch_leaves_the_disk_of_an_earlier_machine)
plant_bug(false_success "true status" backends/common/rank/report.c
          "&& !report->stopped_by" ""
          a_command_that_saves_on_notice_has_not_finished)
plant_bug(double_count "true record" reconcilers/scheduling/metering.c
          "record->through_wall_ms = now_wall_ms;" "record->through_wall_ms = now_wall_ms - MINUTE_MS;"
          a_retained_machine_is_counted_once_until_it_is_gone)
plant_bug(runaway "no more machines than the demand explains" reconcilers/demand/answer.c
          "if (!machine->instance->object.deleted_wall_ms &&"
          "if (instance_was_ready(machine->instance) &&")
