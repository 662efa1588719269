/** @file
 * Defines the macros that export the library's public symbols.
 */
#pragma once

/** Exports a function or class from the shared library, whose other symbols are hidden. */
#define GPUSEAT_API __attribute__((visibility("default")))

#ifdef __cplusplus
/* Any standard header defines the macros that identify the standard library. */
#include <cstddef>
#endif

/** Names the layout of gpuseat's C++ structs, and of the strings and containers in them. */
#if defined(_LIBCPP_VERSION)
#define GPUSEAT_LAYOUT "layout3_libcxx"
#elif defined(_GLIBCXX_DEBUG)
#define GPUSEAT_LAYOUT "layout3_GLIBCXX_DEBUG"
#elif defined(_GLIBCXX_USE_CXX11_ABI) && !_GLIBCXX_USE_CXX11_ABI
#define GPUSEAT_LAYOUT "layout3_GLIBCXX_USE_CXX11_ABI_0"
#else
#define GPUSEAT_LAYOUT "layout3"
#endif

/** Exports a C++ function that takes or returns a struct.
 *
 * The ABI tag is part of the symbol's name, and it changes whenever the layout of a struct does.
 * A program that was built for other layouts therefore fails to link, instead of misreading memory.
 * Such a program can use the C interface, or a gpuseat that was built with its own flags.
 */
#define GPUSEAT_CPP_API __attribute__((visibility("default"), abi_tag(GPUSEAT_LAYOUT)))
