# libkt alone, for a kernel that is built with CMake:
#
#	add_subdirectory(path/to/ktinspect)
#	target_link_libraries(kernel PRIVATE kt)
#
# It takes the kernel's CMAKE_C_FLAGS. Set KT_ARCH if CMAKE_SYSTEM_PROCESSOR is not x86_64, i386, aarch64, riscv64 or riscv32.
cmake_minimum_required(VERSION 3.13)
project(libkt C)

if(NOT KT_ARCH)
	set(KT_ARCH ${CMAKE_SYSTEM_PROCESSOR})
endif()
if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/stub/arch/${KT_ARCH}/cpu.c)
	message(FATAL_ERROR "libkt has no port to '${KT_ARCH}'; set KT_ARCH")
endif()

file(GLOB sources CONFIGURE_DEPENDS remote/*.c stub/*/*.c stub/arch/${KT_ARCH}/*.c panic/*.c)
add_library(kt STATIC ${sources})
target_include_directories(kt PUBLIC stub/include PRIVATE .)
# The stub knows its own code by each file's being in one piece. See remote/code.h.
target_compile_options(kt PRIVATE -ffreestanding -fno-function-sections -fno-lto)
# It holds the sanitizers' runtimes, and reads memory that they forbid.
target_compile_options(kt PRIVATE -fno-sanitize=all -fno-sanitize-coverage=trace-pc)
# gcc refuses this flag once its sanitizer is off.
string(REGEX REPLACE "-fasan-shadow-offset=[^ ]*" "" CMAKE_C_FLAGS "${CMAKE_C_FLAGS}")
get_target_property(options kt COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX "^-fasan-shadow-offset=")
set_target_properties(kt PROPERTIES COMPILE_OPTIONS "${options}")
