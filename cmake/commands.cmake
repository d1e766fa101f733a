# The command table. A file controller/cmd/commands/NAME.c exports NAME_command.
file(GLOB command_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/controller/cmd/commands/*.c)
set(command_rows "")
foreach(source ${command_sources})
  get_filename_component(name ${source} NAME_WE)
  string(APPEND command_rows "COMMAND(${name})\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/commands.def CONTENT "${command_rows}")
