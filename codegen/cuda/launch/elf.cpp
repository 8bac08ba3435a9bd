#include "codegen/cuda/launch/elf.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace sdfuse::core {
namespace {

static_assert(std::endian::native == std::endian::little, "ELF's records are read as they lie");

/// Hands out names. They may overlap in a table, so a small crafted file could otherwise cost quadratic time.
class NameReader {
 public:
  explicit NameReader(std::string_view file) : budget_(kOverlap * file.size()) {}

  std::string_view at(std::string_view table, std::uint64_t offset) {
    const std::size_t end = table.find('\0', offset);
    if (end == std::string_view::npos) throw Error("the file is damaged: a name lies outside its table");
    if (end - offset > budget_) throw Error("the file is damaged: its names are longer than the file");
    budget_ -= end - offset;
    return table.substr(offset, end - offset);
  }

 private:
  static constexpr std::size_t kOverlap = 16;
  std::size_t budget_;
};

Elf64_Ehdr read_header(std::string_view file, std::uint16_t expected_machine) {
  if (file.starts_with("\x50\xed\x55\xba")) throw Error("this is a fatbin, not a cubin; build it with nvcc -cubin");
  if (!file.starts_with(ELFMAG)) throw Error("this is not a cubin: it is no ELF file");
  const auto header = read_at<Elf64_Ehdr>(file, 0, "the ELF header");
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    throw Error("this is not a cubin: it is not little-endian ELF64");
  }
  if (header.e_machine != expected_machine) {
    throw Error(fmt::format("this is not a cubin: its ELF machine is {}, not {}; build it with nvcc -cubin",
                            header.e_machine, expected_machine));
  }
  if (header.e_shentsize != sizeof(Elf64_Shdr))
    throw Error("the file is damaged: its section headers have a wrong size");
  part_of(file, header.e_phoff, std::uint64_t{header.e_phnum} * header.e_phentsize, "the program header table");
  return header;
}

std::vector<Elf64_Shdr> read_section_headers(std::string_view file, const Elf64_Ehdr& header) {
  constexpr std::string_view kWhat = "the section table";
  // With very many sections, their count moves into the first of them.
  const std::uint64_t count =
      header.e_shnum != 0 ? header.e_shnum : read_at<Elf64_Shdr>(file, header.e_shoff, kWhat).sh_size;
  const std::string_view table =
      part_of(file, header.e_shoff, std::min<std::uint64_t>(count, file.size()) * sizeof(Elf64_Shdr), kWhat);
  if (table.empty()) throw Error("the file is damaged: it has no sections");
  std::vector<Elf64_Shdr> headers(count);
  std::memcpy(headers.data(), table.data(), table.size());
  return headers;
}

}  // namespace

std::string_view part_of(std::string_view bytes, std::uint64_t offset, std::uint64_t size, std::string_view what) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    throw Error(fmt::format("the file is cut off or damaged: {} needs {} bytes at offset {}, but there are {} in all",
                            what, size, offset, bytes.size()));
  }
  return bytes.substr(offset, size);
}

ElfFile read_elf(std::string_view file, std::uint16_t expected_machine) {
  const Elf64_Ehdr header = read_header(file, expected_machine);
  const std::vector<Elf64_Shdr> headers = read_section_headers(file, header);
  const auto contents = [&](std::uint64_t number, std::string_view what) {
    if (number >= headers.size()) throw Error(fmt::format("the file is damaged: {} is missing", what));
    return part_of(file, headers[number].sh_offset, headers[number].sh_size, what);
  };
  NameReader names(file);
  ElfFile elf{.abi_version = header.e_ident[EI_ABIVERSION], .flags = header.e_flags};

  const std::string_view section_names =
      contents(header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : headers[0].sh_link, "the table of section names");
  for (const Elf64_Shdr& section : headers) {
    if (section.sh_type == SHT_PROGBITS) part_of(file, section.sh_offset, section.sh_size, "a section");
    elf.sections.push_back({names.at(section_names, section.sh_name), section.sh_offset, section.sh_size});
  }

  const auto table = std::ranges::find(headers, std::uint32_t{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
  const std::string_view symbols = contents(table - headers.begin(), "the symbol table");
  const std::string_view symbol_names = contents(table->sh_link, "the table of symbol names");
  for (std::size_t offset = 0; offset < symbols.size(); offset += sizeof(Elf64_Sym)) {
    const auto symbol = read_at<Elf64_Sym>(symbols, offset, "a symbol");
    elf.symbols.push_back({names.at(symbol_names, symbol.st_name), ELF64_ST_TYPE(symbol.st_info) == STT_FUNC,
                           symbol.st_shndx != SHN_UNDEF, symbol.st_other});
  }
  return elf;
}

}  // namespace sdfuse::core
