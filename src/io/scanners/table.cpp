#include "io/scanners/table.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/fail.hpp"

namespace voxray::scanners {
namespace {

constexpr std::size_t most_columns = 256;
constexpr std::array<std::string_view, 10> index_words{"index",  "idx",   "view", "projection", "frame",
                                                       "number", "imgnr", "no",   "nr",         "i"};

bool has_word(std::string_view heading, std::span<const std::string_view> words) {
  std::string letters(heading);
  std::ranges::replace_if(letters, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  const auto found = fields_of(letters, ' ');
  return std::ranges::find_first_of(found, words) != found.end();
}

std::optional<double> value_in(std::string_view field) {
  if (field.ends_with("\u00B0")) field.remove_suffix(2);
  if (field.ends_with("deg")) field.remove_suffix(3);
  return number_in(field);
}

bool counts_lines(const std::vector<double>& numbers) {
  for (std::size_t i = 0; i < numbers.size(); ++i)
    if (numbers[i] != numbers[0] + static_cast<double>(i)) return false;
  return numbers[0] == 0 || numbers[0] == 1;
}

/// "1,5" is one number if the lines then rise or fall in even steps, unless they read as an index and a value.
bool has_decimal_commas(std::span<const Line> lines) {
  std::vector<double> decimals, wholes;
  bool zeros_lead = false;
  for (const Line& line : lines) {
    const auto decimal = number_in(line.text);
    if (!decimal && !decimals.empty()) return false;
    if (!decimal) continue;
    const std::size_t comma = line.text.find(',');
    zeros_lead |= !decimals.empty() && (comma == line.text.npos || line.text.substr(comma + 1).starts_with('0'));
    decimals.push_back(*decimal);
    wholes.push_back(std::trunc(*decimal));
  }
  if (decimals.size() < 3 || (counts_lines(wholes) && !zeros_lead)) return false;
  const double step = (decimals.back() - decimals.front()) / static_cast<double>(decimals.size() - 1);
  const auto uneven = [&](double a, double b) { return !(std::abs(b - a - step) < std::abs(step) / 4); };
  return std::ranges::adjacent_find(decimals, uneven) == decimals.end();
}

/// Judged on a line well down the file, which is neither a header nor a footer.
char separator_of(std::span<const Line> lines) {
  const std::string_view line = lines[lines.size() * 3 / 4].text;
  for (const char separator : {';', '\t'})
    if (line.find(separator) != line.npos) return separator;
  for (std::size_t i = 0; i < line.size(); ++i)
    if (line[i] == ',' && (i == 0 || i + 1 == line.size() || !is_digit(line[i - 1]) || !is_digit(line[i + 1])))
      return ',';
  if (contains(line, ",") && !contains(line, " ")) return has_decimal_commas(lines) ? ';' : ',';
  // Nikon's angle files have "1: 0.25".
  if (std::ranges::count(line, ':') == 1 && number_in(line.substr(0, line.find(':')))) return ':';
  return contains(line, " ") ? ' ' : ';';
}

struct Row {
  std::vector<std::string_view> fields;
  std::string kinds;  ///< For each field, 'n' for a number and 'w' for words.
};

Row row_of(std::string_view line, char separator) {
  Row row;
  for (std::string_view field : fields_of(line, separator)) {
    if (field.ends_with(':')) field.remove_suffix(1);
    const char kind = value_in(field) ? 'n' : 'w';
    if (separator == ' ' && kind == 'w' && row.kinds.ends_with('w')) {
      row.fields.back() = {row.fields.back().begin(), field.end()};
    } else {
      row.fields.push_back(field);
      row.kinds += kind;
    }
  }
  return row;
}

bool is_comment(const Line& line) {
  return line.text.starts_with('#') || line.text.starts_with('%') || line.text.starts_with("//");
}

bool is_filler(const Line& line) { return line.text.find_first_not_of(" \t;,\"-=") == line.text.npos; }

/// The kinds of field that most lines with a number have.
std::string usual_kinds(std::span<const Line> lines, char separator) {
  std::map<std::string, Index> counts;
  std::string usual;
  for (const Line& line : lines)
    if (const std::string kinds = row_of(line.text, separator).kinds; contains(kinds, "n"))
      if (++counts[kinds] >= counts[usual]) usual = kinds;
  return usual;
}

/// Titles may hold numbers, so the body starts after the last early line that names a column.
std::size_t after_titles(std::span<const Line> lines, char separator) {
  constexpr std::size_t most_titles = 10;
  constexpr std::array<std::string_view, 4> words{"angle", "theta", "x", "dx"};
  for (std::size_t end = std::min(lines.size() - 1, most_titles); end > 0; --end) {
    const std::string line = lower_case(lines[end - 1].text);
    if (has_word(line, words) && !contains(row_of(line, separator).kinds, "n") &&
        row_of(lines[0].text, separator).kinds != row_of(lines[end].text, separator).kinds)
      return end;
  }
  return 0;
}

/// Leaves out the headings over the empty cells of a line of the body.
void drop_unused(std::vector<std::string_view>& headings, std::string_view header, std::string_view body,
                 char separator) {
  const auto cell = [&](std::string_view line, std::string_view field) {
    return std::count(line.begin(), field.begin(), separator);
  };
  std::set<Index> filled;
  for (const std::string_view field : fields_of(body, separator)) filled.insert(cell(body, field));
  std::erase_if(headings, [&](std::string_view heading) { return !filled.contains(cell(header, heading)); });
}

/// From the nearest line above the body that has a heading for each column.
void add_headings(std::span<const Line> above, std::string_view body, char separator, Table& table) {
  for (auto line = above.rbegin(); line != above.rend(); ++line) {
    const std::string text = lower_case(line->text);
    for (const std::string_view bare : {std::string_view(text), unquoted(text).substr(is_comment(*line) ? 1 : 0)}) {
      auto headings = fields_of(bare, separator);
      if (separator == ' ') std::erase_if(headings, [](auto word) { return word[0] == '(' || word[0] == '['; });
      if (separator != ' ' && std::ranges::count(bare, separator) == std::ranges::count(body, separator) &&
          headings.size() > table.columns.size())
        drop_unused(headings, bare, body, separator);
      if (headings.size() != table.columns.size()) continue;
      for (std::size_t i = 0; i < headings.size(); ++i) {
        // Between spaces, a heading runs up to the next, so that its unit stays with it.
        const auto next = i + 1 < headings.size() ? headings[i + 1].begin() : bare.end();
        table.columns[i].heading.assign(headings[i].begin(), separator == ' ' ? next : headings[i].end());
      }
      return;
    }
  }
}

void add_row(const Row& row, const std::string& place, Table& table) {
  for (std::size_t i = 0; i < row.fields.size(); ++i) {
    if (row.kinds[i] == 'w') {
      table.columns[i].words.emplace_back(row.fields[i]);
      continue;
    }
    const double number = *value_in(row.fields[i]);
    if (!(std::abs(number) < 1e12)) fail("{}: {} is not a possible value", place, excerpt(row.fields[i]));
    table.columns[i].numbers.push_back(number);
  }
}

}  // namespace

const Column* Table::headed(std::span<const std::string_view> words) const {
  const auto found = std::ranges::find_if(
      columns, [&](const Column& column) { return !column.numbers.empty() && has_word(column.heading, words); });
  return found == columns.end() ? nullptr : &*found;
}

const Column* Table::index() const {
  const Column* named = headed(index_words);
  return named && counts_lines(named->numbers) ? named : nullptr;
}

std::vector<const Column*> Table::values(std::size_t wanted) const {
  std::vector<const Column*> found;
  for (const Column& column : columns)
    if (!column.numbers.empty()) found.push_back(&column);
  if (found.size() <= wanted) return found;
  const Column* index = headed(index_words);
  if (index && !std::ranges::is_sorted(index->numbers))
    fail("{}: the lines must be in the order of the views, and the column {} does not rise", first_line,
         excerpt(index->heading));
  const auto counter = std::ranges::find_if(
      found, [&](const Column* column) { return index ? column == index : counts_lines(column->numbers); });
  if (counter != found.end()) found.erase(counter);
  return found;
}

Table read_table(const Path& file) {
  const std::string text = read_text(file);
  std::vector<Line> all = lines_of(text), lines;
  std::erase_if(all, is_filler);
  std::ranges::remove_copy_if(all, std::back_inserter(lines), is_comment);
  const char separator = lines.empty() ? ' ' : separator_of(lines);
  const std::string kinds = usual_kinds(lines, separator);
  if (kinds.empty()) fail("{} must have a number on each line, and has none", file.string());
  if (kinds.size() > (lines.size() > 1 ? most_columns : most_text_lines))
    fail("{} must have a line for each view, and has {} fields on a line", file.string(), kinds.size());

  Table table{.columns = std::vector<Column>(kinds.size())};
  for (const Line& line : std::span(lines).subspan(after_titles(lines, separator))) {
    const Row row = row_of(line.text, separator);
    const bool started = !table.first_line.empty();
    const bool mistyped = is_digit(line.text[0]) && (row.kinds.size() == kinds.size() || contains(row.kinds, "n"));
    if (!started && row.kinds != kinds && !mistyped) continue;
    const std::string place = fmt::format("{}, line {} ({})", file.string(), line.number, excerpt(line.text));
    if (row.kinds != kinds)
      fail("{} is unlike the other lines, which have {} number(s) and {} name(s); correct it, or put # before it",
           place, std::ranges::count(kinds, 'n'), std::ranges::count(kinds, 'w'));
    add_row(row, place, table);
    if (started) continue;
    table.first_line = place;
    add_headings({all.begin(), std::ranges::find(all, line.number, &Line::number)}, line.text, separator, table);
  }
  if (table.first_line.empty()) fail("{} has no line of numbers below its header", file.string());
  return table;
}

std::vector<Shift> shifts_in(const Table& table, bool columns_first) {
  const Column* columns =
      table.headed(std::array<std::string_view, 7>{"x", "dx", "u", "column", "columns", "col", "horizontal"});
  const Column* rows = table.headed(std::array<std::string_view, 6>{"y", "dy", "v", "row", "rows", "vertical"});
  // Two columns may be an index and half a shift, though a few shifts may count up by chance.
  const bool few = table.columns[0].numbers.size() < 4 && !table.headed(index_words);
  const std::vector<const Column*> values = table.values(few ? 2 : 1);
  if (!columns || !rows || columns == rows) {
    if (values.size() != 2)
      fail("{}: a shift is two numbers, and this has {}; head them 'row' and 'column'", table.first_line,
           values.size());
    columns = values[columns_first ? 0 : 1];
    rows = values[columns_first ? 1 : 0];
  }
  if (has_word(columns->heading, std::array<std::string_view, 3>{"mm", "um", "micron"}))
    fail("{}: shifts must be in pixels, and the header has {}", table.first_line, excerpt(columns->heading));
  std::vector<Shift> shifts(rows->numbers.size());
  for (std::size_t i = 0; i < shifts.size(); ++i) shifts[i] = {rows->numbers[i], columns->numbers[i]};
  return shifts;
}

}  // namespace voxray::scanners
