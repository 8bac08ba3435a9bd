#include "runtime/fortran/gfortran.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "graph/error.h"

namespace sdfuse::core::fortran {

std::string fortran_compiler() {
  const char* chosen = std::getenv("SDFUSE_FC");
  const std::string name = chosen != nullptr && *chosen != 0 ? chosen : "gfortran";
  const std::optional<std::filesystem::path> found = find_program(name);
  if (!found) throw Error("cannot find '" + name + "', which reads Fortran: install gfortran, or name it in SDFUSE_FC");
  return name.find('/') == std::string::npos ? name : std::filesystem::absolute(*found).string();
}

Workshop::Workshop() try
    : folder_(std::filesystem::absolute(std::filesystem::temp_directory_path()) / "sdfuse-fortran-") {
} catch (const std::filesystem::filesystem_error& error) {
  throw Error("cannot make a folder for temporary files: " + error.code().message());
}

ProcessResult Workshop::run(const std::string& program, const std::vector<std::string>& arguments) const {
  // Schemes keep large arrays on the stack, so models lift its limit too.
  constexpr const char* kScript = R"(cd "$0" || exit; ulimit -s $(ulimit -H -s); LC_ALL=C exec "$@" </dev/null)";
  std::vector<std::string> command = {"sh", "-c", kScript, path().string(), program};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return run_process(command);
}

void Workshop::write(const std::string& name, const std::string& content) const {
  if (!(std::ofstream(path() / name, std::ios::binary) << content << std::flush))
    throw Error("cannot write " + (path() / name).string());
}

std::string Workshop::read(const std::string& name) const {
  std::ostringstream text;
  text << std::ifstream(path() / name, std::ios::binary).rdbuf();
  return std::move(text).str();
}

}  // namespace sdfuse::core::fortran
