/** @file
 * Defines the macros that export the library's public symbols.
 */
#pragma once

/** Exports a function or class from the shared library, whose other symbols are hidden. */
#define GPUSEAT_API __attribute__((visibility("default")))

/** Exports a C++ function that takes or returns a struct.
 *
 * The ABI tag is part of the symbol's name, and it changes whenever the layout of a struct does.
 * A binary that was built for other layouts therefore fails to link, instead of misreading memory.
 */
#define GPUSEAT_CPP_API __attribute__((visibility("default"), abi_tag("layout2")))
