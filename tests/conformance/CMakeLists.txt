add_executable(conform conform.c)
target_link_libraries(conform PRIVATE fake_world)
target_link_options(conform PRIVATE -Wl,--wrap=http_send,--wrap=cloud_begin_change)
