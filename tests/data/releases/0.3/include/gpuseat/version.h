/** @file
 * Defines the version of gpuseat that these headers belong to. Releases 0.1 and 0.2 lack this file,
 * so test for a macro with `#ifdef` after including gpuseat.h or gpuseat.hpp.
 */
#pragma once

/* NOLINTBEGIN(modernize-macro-to-enum): the preprocessor must be able to test these numbers. */

/** GPUSEAT_VERSION_MAJOR is the first of the version's three numbers. */
#define GPUSEAT_VERSION_MAJOR 0
/** GPUSEAT_VERSION_MINOR is the second of the version's three numbers. */
#define GPUSEAT_VERSION_MINOR 3
/** GPUSEAT_VERSION_PATCH is the third of the version's three numbers. */
#define GPUSEAT_VERSION_PATCH 0

/* NOLINTEND(modernize-macro-to-enum) */

/** GPUSEAT_VERSION_NUMBER is the version as one number, such as 10203 for 1.2.3. */
#define GPUSEAT_VERSION_NUMBER \
  (GPUSEAT_VERSION_MAJOR * 10000 + GPUSEAT_VERSION_MINOR * 100 + GPUSEAT_VERSION_PATCH)

/** Is true if the version is the given one or a later one. It can be used in `#if`. */
#define GPUSEAT_VERSION_AT_LEAST(major, minor, patch) \
  (GPUSEAT_VERSION_NUMBER >= 10000 * (major) + 100 * (minor) + (patch))

/** GPUSEAT_VERSION_STRING is the version as a string literal, such as "1.2.3". */
#define GPUSEAT_VERSION_STRING \
  GPUSEAT_DETAIL_VERSION(GPUSEAT_VERSION_MAJOR, GPUSEAT_VERSION_MINOR, GPUSEAT_VERSION_PATCH)

/** @cond */
#define GPUSEAT_DETAIL_VERSION(major, minor, patch) GPUSEAT_DETAIL_QUOTE(major, minor, patch)
#define GPUSEAT_DETAIL_QUOTE(major, minor, patch) #major "." #minor "." #patch
/** @endcond */
