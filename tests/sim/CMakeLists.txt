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
