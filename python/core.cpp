// This file defines the extension module gpuseat._core. The package's __init__.py wraps its
// functions with signatures and docstrings, and _core.pyi holds the docstrings of its classes.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "api/calls.hpp"
#include "discovery/rules/count.hpp"
#include "model/fields.hpp"
#include "settings/table.hpp"

namespace nb = nanobind;

namespace gpuseat {
namespace {

// The build generates this header, which defines `stub` as the text of gpuseat/_core.pyi.
#include "stub.hpp"

/// Returns the docstring that the stub has for the class `type`, or for the member of that class
/// whose declaration contains `member`. The text is that of the next pair of triple quotes.
std::string docstring(const std::string& type, const std::string& member = "") {
  const std::size_t start = stub.find(R"(""")", stub.find(member, stub.find("class " + type))) + 3;
  return std::string(stub.substr(start, stub.find(R"(""")", start) - start));
}

/// Decodes text as Python decodes file names and variables, so that no byte sequence is an error.
nb::object text_of(const std::string& text) {
  return nb::steal(PyUnicode_DecodeFSDefaultAndSize(text.data(), std::ssize(text)));
}

/// Returns the bytes of a `str`, `bytes` or `os.PathLike` path.
std::string path_of(nb::handle value) {
  const auto bytes = nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(value));
  return {bytes.c_str(), bytes.size()};
}

/// Returns a keyword's value as the text that its flag would take. Raises TypeError if the value
/// has the wrong type.
std::string value_text(const Setting& setting, const std::string& name, nb::handle value) {
  const ValueKind kind = setting.type.kind;
  if (setting.flag == "--machine") return path_of(value);
  if (bool on = false; kind == ValueKind::on_off && nb::try_cast(value, on))
    return on != (name == "share") ? "yes" : "no";
  if (int number = 0; kind == ValueKind::whole_number && nb::try_cast(value, number))
    return std::to_string(number);
  if (double seconds = 0;
      (kind == ValueKind::seconds || kind == ValueKind::amount) && nb::try_cast(value, seconds))
    return fmt::format("{}", seconds);
  if (kind == ValueKind::word ||
      ((kind == ValueKind::text || kind == ValueKind::amount) && nb::isinstance<nb::str>(value)))
    return nb::str(value).c_str();
  throw nb::type_error(fmt::format("{} can't be {}", name, nb::repr(value).c_str()).c_str());
}

/// Converts keyword arguments to options. Raises TypeError for a keyword that is neither a setting
/// of `groups` nor one that every call takes.
api::CallOptions given_by(const nb::dict& keywords, Groups groups) {
  groups.insert(groups.end(), {Group::machine, Group::detection, Group::deadline});
  api::CallOptions given{{}, Language::python};
  for (const auto [key, value] : keywords) {
    const std::string name = nb::str(key).c_str();
    const Setting* setting = find_setting(name == "share" ? "--no-share" : name.c_str());
    if (setting == nullptr || std::ranges::count(groups, setting->group) == 0 ||
        (name != "share" && name != setting->identifier()))
      throw nb::type_error(fmt::format("unexpected keyword argument '{}'", name).c_str());
    if (value.is_none()) continue;
    // An empty string selects the default, as None does.
    if (const std::string text = value_text(*setting, name, value); !text.empty())
      given.choices.push_back({std::string(setting->flag), text});
  }
  return given;
}

/// Calls `call` with the keywords as options. The GIL is released during the call, so that other
/// threads can run while the call waits for a helper process.
template <typename Call>
auto with_options(const nb::dict& keywords, const Groups& groups, Call call) {
  const api::CallOptions given = given_by(keywords, groups);
  const nb::gil_scoped_release released;
  return call(given);
}

/// Fields defines a Python class whose read-only properties are the members of `Owner`. As in the
/// JSON output, an enumerator becomes a string, and an empty string becomes None.
template <typename Owner>
class Fields {
 public:
  template <typename Describe>
  Fields(nb::module_& module, const char* name, Describe describe)
      : name_(name), type_(module, name, docstring(name).c_str()) {
    type_.def("__repr__", [name, describe](const Owner& owner) {
      return text_of(fmt::format("<{} {}>", name, describe(owner)));
    });
    type_.attr("__module__") = "gpuseat";
  }

  template <typename Value>
  Fields& add(const char* name, Value Owner::*member) {
    const auto get = [member](const Owner& owner) -> nb::object {
      const Value& value = owner.*member;
      if constexpr (std::is_enum_v<Value>) {
        return nb::str(name_of(value));
      } else if constexpr (std::is_same_v<Value, std::string>) {
        return value.empty() ? nb::object(nb::none()) : text_of(value);
      } else if constexpr (std::is_same_v<Value, CpuSet>) {
        return nb::cast(value.to_vector());
      } else {
        return nb::cast(value, nb::rv_policy::copy);
      }
    };
    type_.def_prop_ro(name, get, docstring(name_, fmt::format(" {}: Final", name)).c_str());
    return *this;
  }
  Fields& add_all() {
    fields(Of<Owner>(), [this](const char* name, auto member) { this->add(name, member); });
    return *this;
  }
  nb::class_<Owner>& type() { return type_; }

 private:
  const char* name_;
  nb::class_<Owner> type_;
};

void add_types(nb::module_& module) {
  Fields<Finding>(module, "Finding", [](const Finding& finding) {
    return finding.code + ": " + finding.message;
  }).add_all();
  Fields<Partition>(module, "Partition", [](const Partition& part) {
    return fmt::format("{} {}", name_of(part.kind), part.index);
  }).add_all();
  Fields<Gpu>(module, "Gpu",
              [](const Gpu& gpu) {
                return fmt::format(
                    "{} {}, {}", gpu.id, gpu.name,
                    gpu.ordinal ? fmt::format("ordinal {}", *gpu.ordinal) : "hidden");
              })
      .add_all()
      .type()
      .def(
          "__eq__", [](const Gpu& left, const Gpu& right) { return left.id == right.id; },
          nb::is_operator())
      .def("__hash__", [](const Gpu& gpu) { return std::hash<std::string>()(gpu.id); });
  Fields<Discovery>(module, "Discovery",
                    [](const Discovery& found) {
                      return fmt::format("{} of {} visible", found.visible().size(),
                                         counted(found.gpus.size(), "GPU"));
                    })
      .add("gpus", &Discovery::gpus)
      .add("vendor", &Discovery::vendor)
      .add("findings", &Discovery::findings)
      .type()
      .def("visible", &Discovery::visible, docstring("Discovery", "def visible").c_str())
      .def("by_ordinal", &Discovery::by_ordinal, docstring("Discovery", "def by_ordinal").c_str())
      .def("by_index", &Discovery::by_index, docstring("Discovery", "def by_index").c_str())
      .def("by_uuid", &Discovery::by_uuid, docstring("Discovery", "def by_uuid").c_str())
      .def("by_pci", &Discovery::by_pci, docstring("Discovery", "def by_pci").c_str());
  Fields<Link>(module, "Link",
               [](const Link& link) {
                 return fmt::format("{} from {} to {}", name_of(link.kind), link.from, link.to);
               })
      .add("from_id", &Link::from)
      .add("to_id", &Link::to)
      .add("kind", &Link::kind)
      .add("count", &Link::count)
      .add("gb_per_s", &Link::gb_per_s)
      .add("switched", &Link::switched);
  Fields<Wiring>(module, "Wiring", [](const Wiring& wiring) {
    return counted(wiring.gpus.size(), "GPU") + ", " + counted(wiring.links.size(), "link");
  }).add_all();
  Fields<Seat>(module, "Seat", [](const Seat& seat) {
    return fmt::format("rank {}: device {}, {}, CPUs {}", seat.local_rank, seat.device,
                       join(seat.gpus, ", ", describe), seat.cpus.to_string());
  }).add_all();
  nb::class_<Lease>(module, "Lease")
      .def_prop_ro("seat", &Lease::seat, nb::rv_policy::copy)
      .def("release", &Lease::release);
  Fields<Plan>(module, "Plan", [](const Plan& plan) {
    return counted(plan.seats.size(), "seat");
  }).add_all();
}

void add_calls(nb::module_& module) {
  module.def("discover",
             [](const nb::dict& keywords) { return with_options(keywords, {}, api::discover); });
  module.def("topo",
             [](const nb::dict& keywords) { return with_options(keywords, {}, api::topo); });
  module.def("device_count", [](const nb::dict& keywords) {
    const DeviceCount found = with_options(keywords, {}, api::device_count);
    return nb::make_tuple(found.count, name_of(found.status), name_of(found.source), found.certain,
                          found.reason, found.findings);
  });
  module.def(
      "require_gpus",
      [](int wanted, const std::optional<std::string>& version, const nb::dict& keywords) {
        return with_options(keywords, {}, [&](const api::CallOptions& given) {
          return api::require_gpus(wanted, version ? parse_runtime_version(*version) : 0, given);
        });
      },
      nb::arg(), nb::arg().none(), nb::arg());
  module.def("check_order",
             [](const nb::dict& keywords) { with_options(keywords, {}, api::check_order); });
  module.def("explain_error", [](const std::string& runtime, int code) {
    return explain_error(parse_choice<Runtime>("runtime", runtime), code);
  });
  module.def("plan", [](int ranks, const nb::dict& keywords) {
    return with_options(keywords, {Group::plan, Group::library},
                        [&](const api::CallOptions& given) { return api::plan(ranks, given); });
  });
  module.def("take_seat", [](const nb::dict& keywords) {
    return with_options(keywords, {Group::plan, Group::rank, Group::library}, api::take_seat);
  });
  module.def("lease", [](const nb::dict& keywords) {
    return with_options(keywords, {Group::lease, Group::plan}, [](const api::CallOptions& given) {
      return api::lease(given, [] {
        const nb::gil_scoped_acquire acquired;
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        return false;
      });
    });
  });
  module.def("record", [](const nb::dict& keywords) {
    return with_options(keywords, {Group::env},
                        [](const api::CallOptions& given) { return api::record(given); });
  });
  module.def("write_record", [](nb::handle folder, const nb::dict& keywords) {
    const std::string path = path_of(folder);
    return text_of(with_options(keywords, {Group::env}, [&](const api::CallOptions& given) {
      return api::write_record(path, given);
    }));
  });
}

/// Raises a C++ Error as the package's gpuseat.Error.
void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const Finding& finding = error.finding();
    const nb::object type = nb::module_::import_("gpuseat").attr("Error");
    PyErr_SetObject(type.ptr(),
                    type(finding.code, text_of(finding.message), text_of(finding.fix)).ptr());
  }
}

}  // namespace
}  // namespace gpuseat

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's macro fixes this signature.
NB_MODULE(_core, module) {
  nb::set_leak_warnings(false);
  nb::register_exception_translator(gpuseat::translate_error);
  module.attr("__version__") = GPUSEAT_VERSION;
  gpuseat::add_types(module);
  gpuseat::add_calls(module);
}
