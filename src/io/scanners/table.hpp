// Columns of numbers and names, under any number of title and header lines.
#pragma once

#include <span>

#include "io/scanners/text.hpp"
#include "voxray/conversions.hpp"

namespace voxray::scanners {

struct Column {
  std::string heading;  ///< In lower case; empty without a header line.
  std::vector<double> numbers;
  std::vector<std::string> words;  ///< In a column that is not of numbers.
};

struct Table {
  std::vector<Column> columns;
  std::string first_line;  ///< Of the body, for messages: "angles.txt, line 2 ('1, 0.5')".

  /// The first column of numbers whose heading has one of these words.
  const Column* headed(std::span<const std::string_view> words) const;
  const Column* headed(std::string_view word) const { return headed({&word, 1}); }
  /// The column that is headed as an index and counts the lines, or null.
  const Column* index() const;
  /// The columns of numbers, without one that only counts the lines if there are more than `wanted`.
  std::vector<const Column*> values(std::size_t wanted) const;
};

/// Fields are separated by semicolons, tabs, commas or spaces. Throws, naming the line, if one is unlike the others.
Table read_table(const Path& file);

/// The two columns of a table of shifts, in the order that its header gives, or else in this one.
std::vector<Shift> shifts_in(const Table& table, bool columns_first);

}  // namespace voxray::scanners
