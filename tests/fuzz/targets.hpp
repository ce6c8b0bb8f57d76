// Each file under seeds/ is a target: its bytes are replaced in a copy of its folder, which a parser then reads.
#pragma once

#include <string>
#include <vector>

#include "support/folder.hpp"

namespace voxray::testing {

/// Such as "nikon/scan.ang".
std::vector<std::string> target_names();

class Target {
 public:
  explicit Target(const std::string& name);

  const std::string& seed() const { return seed_; }

  /// Whether the parser took these bytes. It may refuse them with an Error. Any other exception is a fault, as is a
  /// result that breaks the parser's promises, which is thrown as std::logic_error.
  bool accepts(const std::string& bytes) const;

 private:
  std::string kind_, file_;
  Folder folder_;
  std::string seed_;
};

}  // namespace voxray::testing
