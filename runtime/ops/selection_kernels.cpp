#include "ops/selection_kernels.hpp"

#include <cstdlib>

#include <kiln/buffer.hpp>
#include <kiln/device.hpp>
#include <kiln/settings.hpp>

#include "core/immortal.hpp"
#include "embedded/ops/selection/crew.cuh.hpp"
#include "embedded/ops/selection/histogram.cuh.hpp"
#include "embedded/ops/selection/network.cuh.hpp"
#include "embedded/ops/selection/pass.cuh.hpp"
#include "embedded/ops/selection/plan.hpp.hpp"
#include "embedded/ops/selection/planes.cuh.hpp"
#include "embedded/ops/selection/portion.cuh.hpp"
#include "embedded/ops/selection/slice.cuh.hpp"
#include "embedded/ops/selection/team.cuh.hpp"
#include "launch/scratch.hpp"
#include "ops/common.hpp"
#include "ops/selection_plan.hpp"

namespace kiln::ops::selection {
namespace {

struct Kernels {
  Program program = detail::op_program("median",
                                       "#include \"histogram.cuh\"\n"
                                       "#include \"network.cuh\"\n"
                                       "#include \"planes.cuh\"\n",
                                       {{"crew.cuh", std::string{embedded::ops_selection_crew_cuh}},
                                        {"histogram.cuh", std::string{embedded::ops_selection_histogram_cuh}},
                                        {"network.cuh", std::string{embedded::ops_selection_network_cuh}},
                                        {"pass.cuh", std::string{embedded::ops_selection_pass_cuh}},
                                        {"plan.hpp", std::string{embedded::ops_selection_plan_hpp}},
                                        {"planes.cuh", std::string{embedded::ops_selection_planes_cuh}},
                                        {"portion.cuh", std::string{embedded::ops_selection_portion_cuh}},
                                        {"slice.cuh", std::string{embedded::ops_selection_slice_cuh}},
                                        {"team.cuh", std::string{embedded::ops_selection_team_cuh}}});
  Kernel network = program.kernel("kiln::ops::selection::network");
  Kernel planes = program.kernel("kiln::ops::selection::planes");
  Kernel histogram = program.kernel("kiln::ops::selection::histogram");
  bool is_portable = settings().portable;
};

const Kernels& kernels() {
  static const detail::Immortal<Kernels> instance;
  return instance.value;
}

void run_histogram(const Launch& launch, LaunchConfig config, const Slices& slices, DType dtype,
                   const detail::Context& context) {
  Sharing sharing{.share = static_cast<unsigned>(launch.share),
                  .log2_columns = launch.log2_columns,
                  .capacity = static_cast<unsigned>(launch.capacity),
                  .tables = nullptr,
                  .lists = nullptr};
  config.grid.y = launch.splits;
  if (!launch.has_relay()) {
    config.cluster.y = launch.splits;
    return kernels().histogram(dtype, false).launch(config, sharing, slices);
  }
  const detail::PooledScratch scratch{launch.scratch_bytes, context, config.stream};
  sharing.tables = scratch.data();
  sharing.lists = scratch.data() + launch.tables_bytes;
  fill_bytes({sharing.tables, DType::uint8, launch.tables_bytes}, 0, config.stream);
  config.cooperative = true;
  kernels().histogram(dtype, true).launch(config, sharing, slices);
}

Launch plan_for(const Slices& slices, DType dtype, const detail::Context& context) {
  const Job job{.element_bytes = static_cast<int>(size_of(dtype)),
                .length = slices.length,
                .slices = slices.count,
                .step_along = std::abs(slices.step),
                .step_across = std::abs(slices.inner_axes > 0 ? slices.inner[0].strides.x : slices.outer.x)};
  const DeviceInfo& device = device_info(context.device);
  Gpu gpu{.multiprocessors = device.multiprocessors,
          .shared_bytes = static_cast<std::int64_t>(device.max_shared_bytes),
          .has_clusters = device.target.capability() >= 90 && !kernels().is_portable};
  const Launch launch = plan(job, gpu);
  if (launch.splits == 1) return launch;
  // Blocks that wait for each other must all fit in the context's part of the GPU, which may have no room for a
  // cluster.
  gpu.multiprocessors = context.multiprocessors();
  gpu.has_clusters = false;
  return gpu.multiprocessors == device.multiprocessors ? launch : plan(job, gpu);
}

}  // namespace

std::vector<Variant> variants_for(DType dtype) {
  std::vector<Variant> variants{kernels().histogram(dtype, false), kernels().histogram(dtype, true)};
  for (int log2_columns = 0; 1 << log2_columns <= warp_size; ++log2_columns)
    variants.push_back(kernels().planes(dtype, log2_columns));
  for (int keys = shortest_network; keys <= longest_network; keys *= 2)
    variants.push_back(kernels().network(dtype, keys));
  return variants;
}

void run(Slices slices, DType dtype, const detail::Context& context, StreamHandle stream) {
  const Launch launch = plan_for(slices, dtype, context);
  slices.threads = static_cast<unsigned short>(launch.threads);
  const LaunchConfig config{
      .grid = launch.blocks, .block = launch.threads, .shared_bytes = launch.shared_bytes, .stream = stream};
  switch (launch.kind) {
    case Kind::network: return kernels().network(dtype, launch.keys).launch(config, slices);
    case Kind::planes: return kernels().planes(dtype, launch.log2_columns).launch(config, slices);
    case Kind::histogram: return run_histogram(launch, config, slices, dtype, context);
  }
}

}  // namespace kiln::ops::selection
