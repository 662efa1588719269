#include "discovery/hwloc/nccl_topology.hpp"

#include <expat.h>

#include "base/pci.hpp"
#include "os/files.hpp"
#include "os/library.hpp"
#include "os/own_library.hpp"

namespace gpuseat {
namespace {

struct TreeWalk {
  Message cpu{"place"};
  std::vector<std::string> bridges{};
  std::vector<Message> places{};
};

std::string attribute(const char** attributes, std::string_view name) {
  for (; *attributes != nullptr; attributes += 2) {
    if (*attributes == name) return attributes[1];
  }
  return "";
}

void enter_element(void* data, const char* name, const char** attributes) {
  TreeWalk& walk = *static_cast<TreeWalk*>(data);
  if (name == std::string_view("cpu")) {
    walk.cpu.set("numa", attribute(attributes, "numaid"))
        .set("affinity", attribute(attributes, "affinity"));
    walk.bridges = {"cpu" + attribute(attributes, "numaid")};
  } else if (name == std::string_view("pci") && walk.bridges.size() < limits::nesting) {
    const std::string address = normal_pci_address(attribute(attributes, "busid"));
    walk.places.push_back(
        Message(walk.cpu).set("pci", address).set("bridges", join(walk.bridges, "/")));
    walk.bridges.push_back(address);
  }
}

void leave_element(void* data, const char* name) {
  TreeWalk& walk = *static_cast<TreeWalk*>(data);
  if (name == std::string_view("pci") && !walk.bridges.empty()) walk.bridges.pop_back();
}

/// Parses the NCCL topology XML in `text` into `walk`. Returns what is wrong with the file, as the
/// predicate of a sentence, or an empty string on success.
std::string walk_tree(const std::string& text, TreeWalk& walk) {
  // expat is loaded at run time and not linked, so that it does not slow the start of ranks that
  // have no NCCL topology file.
  const Library expat{own_library("libexpat.so.1"), "libexpat.so.1"};
  if (!expat) return "can't be read without the expat library: " + expat.error();
  XML_Parser parser = expat.find<decltype(XML_ParserCreate)>("XML_ParserCreate")(nullptr);
  expat.find<decltype(XML_SetUserData)>("XML_SetUserData")(parser, &walk);
  expat.find<decltype(XML_SetElementHandler)>("XML_SetElementHandler")(parser, enter_element,
                                                                       leave_element);
  if (expat.find<decltype(XML_Parse)>("XML_Parse")(
          parser, text.data(), static_cast<int>(text.size()), 1) == XML_STATUS_OK)
    return "";
  return fmt::format("is damaged at line {}", expat.find<decltype(XML_GetCurrentLineNumber)>(
                                                  "XML_GetCurrentLineNumber")(parser));
}

}  // namespace

void serve_topo_file(const std::string& path, const Send& send) {
  const FileText file = read_file(path, limits::machine_file_bytes);
  TreeWalk walk;
  const std::string fault =
      file.error != 0 ? "can't be read: " + error_text(file.error) : walk_tree(file.text, walk);
  if (!fault.empty()) return send(Message{"fault"}.set("text", fault));
  for (const Message& place : walk.places) send(place);
}

}  // namespace gpuseat
