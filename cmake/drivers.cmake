# The driver table. A folder backends/NAME that holds NAME.c is a driver and exports NAME_driver.
file(GLOB candidates CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/backends
     ${PROJECT_SOURCE_DIR}/backends/*/*.c)
set(driver_rows "")
foreach(candidate ${candidates})
  get_filename_component(folder ${candidate} DIRECTORY)
  if(candidate STREQUAL "${folder}/${folder}.c")
    string(APPEND driver_rows "DRIVER(${folder})\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/drivers.def CONTENT "${driver_rows}")
