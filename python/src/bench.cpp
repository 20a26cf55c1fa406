#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <climits>

#include <kiln/bench.hpp>

#include "bindings.hpp"
#include "values.hpp"

namespace kiln::python {
namespace {

using namespace nb::literals;
using namespace bench;

std::optional<int> count_from(const char* name, nb::handle value) {
  if (value.is_none()) return std::nullopt;
  return static_cast<int>(std::clamp<std::int64_t>(integer_from(name, value), INT_MIN, INT_MAX));
}

void bind_timing(nb::module_& module) {
  nb::class_<Timing>(module, "Timing", "Microseconds for one call; NaN where nothing was measured.")
      .def_prop_ro("mode", [](const Timing& timing) { return name_of(timing.mode); })
      .def_ro("cold_l2", &Timing::cold_l2)
      .def_ro("median", &Timing::median)
      .def_ro("mean", &Timing::mean)
      .def_ro("min", &Timing::min)
      .def_ro("max", &Timing::max)
      .def_ro("quantiles", &Timing::quantiles)
      .def_ro("spread", &Timing::spread)
      .def_ro("host", &Timing::host)
      .def_ro("samples", &Timing::samples)
      .def_ro("calls_per_sample", &Timing::calls_per_sample)
      .def_ro("unstable", &Timing::unstable)
      .def_ro("stepped_aside", &Timing::stepped_aside)
      .def_ro("note", &Timing::note)
      .def("__repr__", [](const Timing& timing) { return to_string(timing); });

  module.def(
      "measure",
      [](nb::handle callable, std::string_view mode, bool cold_l2, nb::handle stream, nb::handle reset,
         nb::handle warmups, nb::handle samples, nb::handle calls, std::int64_t duration_us,
         const std::vector<double>& quantiles, const std::string& label) {
        const Work work = work_from("work", callable);
        const TimingOptions options{parse_mode(mode),
                                    cold_l2,
                                    stream_from(stream),
                                    work_from("reset", reset),
                                    count_from("warmups", warmups),
                                    count_from("samples", samples),
                                    count_from("calls_per_sample", calls),
                                    std::chrono::microseconds{duration_us},
                                    quantiles,
                                    label};
        const ReleasedGil others_may_run;
        return measure(work, options);
      },
      "work"_a.none(), "mode"_a, "cold_l2"_a, "stream"_a, "reset"_a.none(), "warmups"_a.none(), "samples"_a.none(),
      "calls_per_sample"_a.none(), "duration_us"_a, "quantiles"_a, "label"_a);
  module.def(
      "summarize",
      [](const std::vector<double>& times, std::string_view mode, const std::vector<double>& quantiles) {
        return summarize(times, {.mode = parse_mode(mode), .quantiles = quantiles});
      },
      "times"_a, nb::kw_only(), "mode"_a = "host", "quantiles"_a = TimingOptions{}.quantiles,
      "The statistics of times, in microseconds, that were taken some other way.");
  module.def(
      "memory_floor",
      [](std::int64_t read, std::int64_t written, std::string_view mode, bool cold_l2) {
        return memory_floor({read, written}, {.mode = parse_mode(mode), .cold_l2 = cold_l2});
      },
      nb::kw_only(), "read"_a = 0, "written"_a = 0, "mode"_a = "gpu", "cold_l2"_a = true, WithoutGil{},
      "The time of a plain kernel that only moves so many bytes.");
}

void bind_profile(nb::module_& module) {
  nb::class_<KernelTime>(module, "KernelTime", "In microseconds.")
      .def_ro("pattern", &KernelTime::pattern)
      .def_ro("names", &KernelTime::names)
      .def_ro("count", &KernelTime::count)
      .def_ro("mean", &KernelTime::mean)
      .def_ro("per_call", &KernelTime::per_call)
      .def("__repr__", [](const KernelTime& time) {
        return nb::str{"<{!r}: {} launches of {:.2f} us>"}.format(time.pattern, time.count, time.mean);
      });
  nb::class_<Profile>(module, "Profile")
      .def_ro("kernels", &Profile::kernels, nb::rv_policy::copy)
      .def_ro("stepped_aside", &Profile::stepped_aside)
      .def_ro("note", &Profile::note);
  module.def(
      "profile",
      [](nb::handle callable, const std::vector<std::string>& patterns, int calls, int warmups, bool allow_several,
         const std::optional<std::filesystem::path>& trace, bool cold_l2, nb::handle stream, nb::handle reset,
         const std::string& label) {
        const Work work = work_from("work", callable);
        const ProfileOptions options{
            calls, warmups, allow_several, trace.value_or(""), cold_l2, stream_from(stream), work_from("reset", reset),
            label};
        const ReleasedGil others_may_run;
        return profile(work, patterns, options);
      },
      "work"_a.none(), "patterns"_a, "calls"_a, "warmups"_a, "allow_several"_a, "trace"_a.none(), "cold_l2"_a,
      "stream"_a, "reset"_a.none(), "label"_a);
}

void bind_layouts(nb::module_& module) {
  nb::class_<Layout> layout(module, "Layout", "Where an operand's elements lie. Strides count elements.");
  for (const auto& [name, field] : {std::pair{"shape", &Layout::shape}, std::pair{"strides", &Layout::strides},
                                    std::pair{"order", &Layout::order}, std::pair{"steps", &Layout::steps}}) {
    layout.def_prop_ro(name, [member = field](const Layout& self) { return to_tuple(self.*member); });
  }
  layout.def_ro("storage_size", &Layout::storage_size)
      .def("__eq__", &Layout::operator==, nb::is_operator())
      .def("__repr__", [](const Layout& self) {
        return "<kiln.bench.Layout " + to_string(self.shape) + ", strides " + to_string(self.strides) + ">";
      });
  const FuzzOptions usual;
  module.def(
      "fuzz_layouts",
      [](std::uint64_t seed, int count, int operands, const std::vector<double>& rank_weights,
         std::int64_t min_elements, std::int64_t max_elements, std::optional<std::int64_t> min_size,
         std::optional<std::int64_t> max_storage) {
        return fuzz_layouts(seed, count, {operands, rank_weights, min_elements, max_elements, min_size, max_storage});
      },
      "seed"_a, "count"_a, nb::kw_only(), "operands"_a = usual.operands, "rank_weights"_a = usual.rank_weights,
      "min_elements"_a = usual.min_elements, "max_elements"_a = usual.max_elements, "min_size"_a = nb::none(),
      "max_storage"_a = nb::none(), WithoutGil{}, "For each of `count` cases, a layout for each operand.");
  module.def("labels_of", labels_of, "layouts"_a, "A case's shape, order and steps, as the labels of a row.");
}

void bind_reports(nb::module_& module) {
  nb::class_<Row>(module, "Row", "One provider on one case.")
      .def(
          "__init__",
          [](Row* self, const std::string& op, const std::string& name, const std::string& provider,
             const std::optional<Timing>& timing, std::optional<double> floor, std::int64_t bytes, const Labels& labels,
             const std::string& problem) {
            new (self) Row{op,    name,   provider, timing.value_or(Timing{}), floor.value_or(not_measured),
                           bytes, labels, problem};
          },
          "op"_a, "case"_a, "provider"_a, "timing"_a = nb::none(), nb::kw_only(), "floor"_a = nb::none(), "bytes"_a = 0,
          "labels"_a = nb::dict(), "problem"_a = "")
      .def_ro("op", &Row::op)
      .def_ro("case", &Row::case_name)
      .def_ro("provider", &Row::provider)
      .def_ro("timing", &Row::timing)
      .def_ro("floor", &Row::floor)
      .def_ro("bytes", &Row::bytes)
      .def_ro("labels", &Row::labels)
      .def_ro("problem", &Row::problem);
  const auto style = [](bool markdown) { return markdown ? Style::markdown : Style::text; };
  nb::class_<Report>(module, "Report", "Rows, with this machine's GPU and versions and any further facts.")
      .def(
          "__init__",
          [](Report* self, const std::vector<Row>& rows, Labels machine) {
            machine.merge(describe_machine());
            new (self) Report{machine, rows};
          },
          "rows"_a, "machine"_a = nb::dict())
      .def_static("read", read_report, "file"_a)
      .def_ro("machine", &Report::machine)
      .def_ro("rows", &Report::rows, nb::rv_policy::copy)
      .def(
          "table", [=](const Report& self, bool markdown) { return to_table(self, style(markdown)); }, nb::kw_only(),
          "markdown"_a = false)
      .def(
          "differences",
          [=](const Report& self, const std::string& provider, const std::string& other, int count, bool markdown) {
            return differences(self, provider, other, count, style(markdown));
          },
          "provider"_a, "other"_a, nb::kw_only(), "count"_a = 10, "markdown"_a = false)
      .def("json", to_json)
      .def("csv", to_csv);
}

}  // namespace

void bind_bench(nb::module_& module) {
  bind_timing(module);
  bind_profile(module);
  bind_layouts(module);
  bind_reports(module);
}

}  // namespace kiln::python
