#include "codegen/digest.h"

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>

namespace sdfuse::core {

std::string digest_of(std::string_view text) {
  std::string digits = to_string(boost::uuids::name_generator_sha1({})(text.data(), text.size()));
  std::erase(digits, '-');
  return digits;
}

}  // namespace sdfuse::core
