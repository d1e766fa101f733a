option(GPUFLEET_FUZZ "Build the libFuzzer targets; needs clang" OFF)

file(GLOB fuzzers CONFIGURE_DEPENDS fuzz_*.c)
if(NOT GPUFLEET_FUZZ)
  # Compiled only, so that a changed header breaks an ordinary test build too.
  add_library(fuzzers OBJECT ${fuzzers})
  target_link_libraries(fuzzers PRIVATE gpufleet_base)
  return()
endif()

# The parsers and what they call, rather than whole layers, which take far longer to compile.
set(root ${PROJECT_SOURCE_DIR})
file(GLOB parsers CONFIGURE_DEPENDS ${root}/controller/base/*.c ${root}/controller/http/*.c
     ${root}/backends/offers/*.c)
list(APPEND parsers ${root}/backends/marks.c ${root}/backends/machine.c ${root}/backends/aws/xml.c
     ${root}/reconcilers/backend/inventory.c ${root}/reconcilers/backend/inventory_codec.c)
foreach(name api cache client config kubeconfig login object plugin watch_message)
  list(APPEND parsers ${root}/controller/kube/${name}.c)
endforeach()

add_library(parsers STATIC ${parsers})
target_compile_options(parsers PUBLIC -fsanitize=fuzzer-no-link)
target_link_libraries(parsers PUBLIC PkgConfig::jansson PkgConfig::yaml-0.1 PkgConfig::openssl
                                     PkgConfig::libcurl PkgConfig::zlib PkgConfig::expat
                                     Threads::Threads m)

foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE parsers -fsanitize=fuzzer)
endforeach()
