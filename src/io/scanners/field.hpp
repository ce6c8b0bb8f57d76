// One value in a scanner's file, which knows where it came from, and the two kinds of file that hold such values.
#pragma once

#include <map>
#include <pugixml.hpp>

#include "io/scanners/text.hpp"

namespace voxray::scanners {

/// Every conversion throws, naming the file and the key, if the value is missing or cannot be right.
struct Field {
  std::string text;    ///< Empty if the file does not have it.
  std::string origin;  ///< "radiogram.xtekct: SrcToObject"

  explicit operator bool() const { return !text.empty(); }

  double number() const;
  double number_or(double otherwise) const { return *this ? number() : otherwise; }
  double positive() const;
  /// A whole number from 1 to `most`.
  Index count(Index most) const;
  /// "origin = text"
  std::string quoted() const;
};

/// Sections and keys are found without regard to case or spaces.
class Ini {
 public:
  explicit Ini(const Path& file);

  /// Throws if the section has the key twice, with different values.
  Field operator()(std::string_view section, std::string_view key) const;

 private:
  std::string name_;
  std::multimap<std::string, std::string> values_;
};

/// Throws, naming the line, unless the file is well formed and has this root.
pugi::xml_document read_xml(const Path& file, std::string_view root);

}  // namespace voxray::scanners
