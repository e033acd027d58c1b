# Builds the C libraries with cargo, and installs them with a CMake package and pkg-config files.
cmake_minimum_required(VERSION 3.20)
file(STRINGS ../../Cargo.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(Slackline VERSION ${version} LANGUAGES C)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(SLACKLINE_SERVER "Build slackline_c, which has both halves, besides slackline_client" ON)
set(SLACKLINE_RUST_TARGET "" CACHE STRING "Rust's name for the system, when cross-compiling")
set(SLACKLINE_PREBUILT "" CACHE PATH "A folder with the libraries that cargo made; cargo is then not run")

set(libraries slackline_client)
if(SLACKLINE_SERVER)
  list(APPEND libraries slackline_c)
endif()
# Hiding a static library's other symbols takes GNU's ld, whichever linker CMake has chosen.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-prog-name=ld.bfd
    OUTPUT_VARIABLE ld OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_program(SLACKLINE_GNU_LD "${ld}")
endif()
if(NOT SLACKLINE_GNU_LD)
  message(STATUS "Only shared libraries are built: the static ones need Linux and ld.bfd")
endif()

set(built "${SLACKLINE_PREBUILT}")
if(NOT built)
  if(CMAKE_CROSSCOMPILING AND NOT SLACKLINE_RUST_TARGET)
    message(FATAL_ERROR "Set SLACKLINE_RUST_TARGET, for example to x86_64-pc-windows-gnu")
  endif()
  find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  set(built "${PROJECT_BINARY_DIR}/cargo/${SLACKLINE_RUST_TARGET}/release")
  set(flags ${libraries})
  list(TRANSFORM flags REPLACE "slackline_" "--package=slackline-")
  if(SLACKLINE_RUST_TARGET)
    list(APPEND flags "--target=${SLACKLINE_RUST_TARGET}")
  endif()
  add_custom_target(compile ALL
    COMMAND "${CARGO}" build --release --locked --target-dir "${PROJECT_BINARY_DIR}/cargo" ${flags}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)
else()
  add_custom_target(compile)
endif()

# An import library is NAME.dll.lib for MSVC, and libNAME.dll.a for MinGW.
set(import_suffix "${CMAKE_STATIC_LIBRARY_SUFFIX}")
# The pkg-config files find the prefix from their own place, so the installed folder can be moved.
file(RELATIVE_PATH to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")

foreach(library IN LISTS libraries)
  if(WIN32)
    install(PROGRAMS "${built}/${library}.dll" TYPE BIN)
    install(FILES "${built}/${CMAKE_IMPORT_LIBRARY_PREFIX}${library}.dll${import_suffix}" TYPE LIB)
  else()
    install(PROGRAMS "${built}/lib${library}${CMAKE_SHARED_LIBRARY_SUFFIX}" TYPE LIB)
  endif()

  # Cargo's archive shows every symbol of Rust's runtime and of zstd, which would clash with a
  # game's own. This links it into one object, in which all but the C interface is local.
  if(SLACKLINE_GNU_LD)
    add_custom_target(${library}_static ALL
      COMMAND "${SLACKLINE_GNU_LD}" -r --force-group-allocation --strip-debug -o ${library}.o
              --whole-archive "${built}/lib${library}.a"
      COMMAND "${CMAKE_OBJCOPY}" --wildcard --remove-section=.llvm* --keep-global-symbol=slackline_* ${library}.o
      COMMAND "${SLACKLINE_GNU_LD}" -r --gc-sections --gc-keep-exported -o ${library}_used.o ${library}.o
      COMMAND "${CMAKE_AR}" rcs lib${library}.a ${library}_used.o
      VERBATIM)
    add_dependencies(${library}_static compile)
    install(FILES "${PROJECT_BINARY_DIR}/lib${library}.a" TYPE LIB)
  endif()

  configure_file(cmake/slackline.pc.in ${library}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${library}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/Slackline")
configure_package_config_file(cmake/SlacklineConfig.cmake.in SlacklineConfig.cmake
  INSTALL_DESTINATION "${package}" PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(SlacklineConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/SlacklineConfig.cmake" "${PROJECT_BINARY_DIR}/SlacklineConfigVersion.cmake"
  DESTINATION "${package}")
install(FILES include/slackline.h TYPE INCLUDE)
install(FILES ../../LICENSE-MIT ../../LICENSE-APACHE TYPE DOC)
