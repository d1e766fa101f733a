# Objects, not an archive, so that their functions are linked in place of the product's.
file(GLOB world_sources CONFIGURE_DEPENDS world/*.c)
add_library(fake_world OBJECT ${world_sources})
target_link_libraries(fake_world PUBLIC gpufleet_reconcilers)
target_link_options(fake_world INTERFACE -Wl,--wrap=cloud_tally)

file(GLOB story_sources CONFIGURE_DEPENDS *.c)
add_library(stories OBJECT ${story_sources})
target_link_libraries(stories PUBLIC fake_world)

add_executable(simulate)
target_link_libraries(simulate PRIVATE stories fake_world)
add_test(NAME simulation COMMAND simulate 200)
add_test(NAME simulation_replays
         COMMAND bash -ec [[one=$("$0" --seed 7 2>&1 | grep ^time) && test "$one" = "$("$0" --seed 7 2>&1 | grep ^time)"]]
                 $<TARGET_FILE:simulate>)

# Links the simulation with a copy of one source file in which `right` has become `wrong`. The test
# passes only if the promise is found broken, so it also fails once the text is no longer there.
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
  target_link_libraries(simulate_${name} PRIVATE stories fake_world)
  set_target_properties(simulate_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME simulation_catches_${name} COMMAND simulate_${name} --find "${promise}")
endfunction()

plant_bug(leak "no leak" reconcilers/instance/step.c
          "if (f->presence == PRESENCE_ABSENT && !f->has_sent)"
          "if (f->presence != PRESENCE_KNOWN)")
plant_bug(double "no double" reconcilers/instance/step.c
          "may_create && f->is_repeatable" "may_create")
plant_bug(wrong_delete "no wrong delete" reconcilers/instance/watch.c
          "why.kind == ERR_NOT_FOUND && is_settled" "why.kind != ERR_THROTTLED && is_settled")
plant_bug(overspending "budget" reconcilers/ledger.c
          "column->committed.cost + charge->price * charge->count > ceiling"
          "column->committed.cost > ceiling")
