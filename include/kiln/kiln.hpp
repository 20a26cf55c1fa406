#pragma once

#include <kiln/buffer.hpp>
#include <kiln/cache.hpp>
#include <kiln/device.hpp>
#include <kiln/doctor.hpp>
#include <kiln/dtype.hpp>
#include <kiln/error.hpp>
#include <kiln/ops/catalog.hpp>
#include <kiln/ops/elementwise.hpp>
#include <kiln/ops/gemv.hpp>
#include <kiln/ops/maximum_path.hpp>
#include <kiln/ops/timestep_embedding.hpp>
#include <kiln/precompile.hpp>
#include <kiln/program.hpp>
#include <kiln/settings.hpp>
#include <kiln/stream.hpp>
#include <kiln/tensor.hpp>
