#include <cmath>

#include "support/tuning.hpp"

namespace kiln::test {

using Origin = Choice::Origin;

TEST_CASE_FIXTURE(Tuning, "a tuner launches the fastest candidate, and tunes each key once") {
  const Tuner tuner = new_tuner();
  const Buffer x{std::vector{1.0F}};
  tuner(x.dtype()).launch({.size = 1000}, x);
  CHECK(block == 128);
  CHECK(grid == 4);
  CHECK(to_vector<float>(x)[0] == 2);
  const Choice choice = tuner.choices().at(0);
  CHECK(to_string(choice).starts_with(
      "twice<float> with key [1024, 1, 1] on GPU 0 goes to <2> block 128 tile 256 (tuned)\n"
      "  <1> block 32 tile 32: 106.0 us"));
  CHECK(choice.attempts.at(2).microseconds == doctest::Approx(10));

  launches = 0;
  best_block = 32;
  tuner(x.dtype()).launch({.size = 513}, x);
  CHECK(launches == 1);
  CHECK(grid == 3);
  tuner(x.dtype()).launch({.size = 512}, x);
  CHECK(block == 32);
  tuner(x.dtype()).launch({.size = 1, .key = {7, 8}}, x);
  launches = 0;
  tuner(x.dtype()).launch({.size = 1 << 20, .key = {7, 8}}, x);
  CHECK(launches == 1);
  CHECK(tuner.choices().size() == 3);
  CHECK(to_vector<float>(x)[0] == 32);
  CHECK(warnings.empty());
}

TEST_CASE_FIXTURE(Tuning, "tuning keeps neither memory nor the losers' code") {
  std::ignore = choose();
  const int allocations = fake::live_allocations;
  const int loaded = fake::libraries_loaded - fake::libraries_unloaded;
  const Tuner tuner = new_tuner();
  tuner(DType::float32).launch({.size = 5}, Buffer{std::vector{1.0F}});
  CHECK(fake::live_allocations == allocations);
  CHECK(fake::libraries_loaded - fake::libraries_unloaded == loaded + 1);
}

TEST_CASE_FIXTURE(Tuning, "candidates that do not compile, fit or pass the check are skipped with a reason") {
  candidates = {{.arguments = {0}, .block = 128},
                {.arguments = {1}, .block = 2048},
                {.arguments = {1}, .block = 128, .shared_bytes = 1 << 20},
                {.arguments = {1}, .block = 128, .cluster = 32},
                {.arguments = {1}, .block = 128},
                {.arguments = {1}, .block = 512}};
  const Choice choice = choose({.size = 64, .check = [&] { return block == 128 ? "all zeros" : ""; }});
  CHECK(choice.candidate.block == 512);
  CHECK(warnings.at(0).contains("the default of twice<float>"));
  const std::array reasons{"no unrolling", "1 to 1024 threads", "dynamic shared memory", "the fake driver refused",
                           "the check rejected it: all zeros"};
  for (std::size_t index = 0; index < reasons.size(); ++index) {
    CHECK_MESSAGE(choice.attempts[index].problem.contains(reasons[index]), choice.attempts[index].problem);
    CHECK(std::isnan(choice.attempts[index].microseconds));
  }

  const Buffer x{std::vector{3.0F}};
  const Tuner tuner = new_tuner();
  check_throws<Error>([&] { tuner(x.dtype()).launch({.check = [] { return "wrong"; }}, x); },
                      {"no candidate of twice<float> works", "<0> block 128: it does not compile",
                       "<1> block 512: the check rejected it: wrong"});
  check_throws<Error>([&] { tuner(x.dtype()).launch({}, x, 1); }, {"no candidate", "takes 1 argument"});
  CHECK(to_vector<float>(x)[0] == 3);
  tuner(x.dtype()).launch({.size = 0}, x);
  CHECK(tuner.choices().empty());
}

TEST_CASE_FIXTURE(Tuning, "every launch of tuning starts from the same data") {
  const Tuner tuner = new_tuner();
  const Buffer x{std::vector{3.0F}};
  const auto check = [&] { return to_vector<float>(x)[0] == 6 ? "" : "it started from other data"; };
  SUBCASE("by itself") { tuner(x.dtype()).launch({.check = check}, x); }
  SUBCASE("also through a user's own tensor class") {
    const struct {
      operator Tensor() const { return view; }
      Tensor view;
    } wrapper{x};
    tuner(x.dtype()).launch({.check = check}, wrapper);
  }
  SUBCASE("by a reset hook, which is not timed") {
    const auto reset = [&] {
      fake::spend(1000);
      copy_to_device(x, std::vector{to_vector<float>(x)[0] / 2});
    };
    tuner(x.dtype()).launch({.reset = reset, .check = check}, static_cast<float*>(x.data()));
  }
  CHECK(to_vector<float>(x)[0] == 6);
  for (const Attempt& attempt : tuner.choices().at(0).attempts) CHECK(attempt.microseconds < 200);
}

TEST_CASE_FIXTURE(Tuning, "tuning keeps what others write meanwhile to another part of a tensor") {
  const Buffer x{std::vector{3.0F, 0.0F}};
  auto* values = static_cast<float*>(x.data());
  fake::on_launch([&](const fake::Launch& launch) {
    if (!launch.function.name.contains("twice")) return;
    **static_cast<float**>(launch.arguments[0]) *= 2;
    values[1] += 1;
    ++launches;
  });
  TunedConfig config;
  SUBCASE("without a check") {}
  SUBCASE("with one") {
    config.check = [&] { return values[0] == 6 ? "" : "it is not doubled"; };
  }
  new_tuner()(x.dtype()).launch(config, x);
  CHECK(launches > 4);
  CHECK(to_vector<float>(x) == std::vector{6.0F, static_cast<float>(launches)});
}

TEST_CASE_FIXTURE(Tuning, "candidates see tensors that overlap, go backwards or are misaligned as they are") {
  const Tuner tuner{Program{"k.cu", "__global__ void mix(float*, const float*, const float*) {}"}.kernel("mix"),
                    {{.block = 32}, {.block = 64}}};
  const Buffer x{std::vector{0.0F, 1.0F, 2.0F, 3.0F, 4.0F, 5.0F, 6.0F}};
  const auto* values = static_cast<const float*>(x.data());
  fake::on_launch([&](const fake::Launch& launch) {
    if (!launch.function.name.contains("mix")) return;
    const auto pointer = [&](int index) { return *static_cast<const float**>(launch.arguments[index]); };
    CHECK(pointer(0)[-2] == 1);
    CHECK(pointer(1) == pointer(0) - 1);
    CHECK(pointer(1)[3] == 5);
    CHECK(pointer(2) == values + 6);
    CHECK((reinterpret_cast<std::uintptr_t>(pointer(0)) - reinterpret_cast<std::uintptr_t>(values + 3)) % 256 == 0);
    launches += pointer(0) == values + 3 ? 1 : 0;
  });
  tuner.launch({}, x.as_strided(2, -2, 3), x.as_strided(4, 1, 2), x.as_strided(1, 1, 6));
  CHECK(launches == 1);
}

TEST_CASE_FIXTURE(Tuning, "a hook that throws leaves the data as it was, and the key untuned") {
  const Tuner tuner = new_tuner();
  const Buffer x{std::vector{3.0F}};
  const auto launch_checked_by = [&](const std::function<std::string()>& check) {
    tuner(x.dtype()).launch({.check = check}, x);
  };
  check_throws<std::range_error>([&] { launch_checked_by([] -> std::string { throw std::range_error{"mine"}; }); },
                                 {"mine"});
  check_throws<ArgumentError>([&] { launch_checked_by([&] { return launch_checked_by({}), ""; }); },
                              {"a hook cannot tune twice<float>"});
  CHECK(to_vector<float>(x)[0] == 3);
  launch_checked_by({});
  CHECK(tuner.choices().at(0).origin == Origin::tuned);
}

TEST_CASE_FIXTURE(Tuning, "what Kiln cannot copy needs a reset hook") {
  const Buffer x{std::vector{3.0F}};
  check_throws<ArgumentError>([&] { new_tuner()(x.dtype()).launch({}, static_cast<float*>(x.data())); },
                              {"argument 1 of twice<float, 1> is writable and is no tensor", "reset hook"});
  const Tuner with_struct{
      Program{"k.cu", "struct View { float* data; }; __global__ void k(const float*, float*, View) {}"}.kernel("k"),
      {{.block = 32}, {.block = 64}}};
  const auto* input = static_cast<const float*>(x.data());
  const struct {
    void* data;
  } view{x.data()};
  check_throws<ArgumentError>([&] { with_struct.launch({}, input, nullptr, view); }, {"argument 3", "hold pointers"});
  CHECK(launches == 0);
  with_struct.launch({.reset = [] {}}, input, nullptr, view);
  CHECK(with_struct.choices().size() == 1);
}

TEST_CASE_FIXTURE(Tuning, "where nothing can be timed, the default runs") {
  const Tuner tuner{Program{"twice.cu", source}.kernel("twice"), candidates, candidates[1]};
  const Buffer x{std::vector{1.0F}};
  const Stream stream;
  SUBCASE("in a capture or on nothing, until a launch can tune") {
    tuner(x.dtype()).launch({.size = 0, .key = 1}, x);
    CHECK(launches == 0);
    static_cast<StreamHandle>(stream)->capturing = true;
    tuner(x.dtype()).launch({.key = 1, .stream = stream}, x);
    CHECK(launches == 1);
    CHECK(block == 64);
    static_cast<StreamHandle>(stream)->capturing = false;
    tuner(x.dtype()).launch({.key = 1, .stream = stream}, x);
    CHECK(tuner.choices().at(0).attempts.size() == candidates.size());
    static_cast<StreamHandle>(stream)->capturing = true;
    CHECK(choose({.key = 1, .stream = stream}).origin == Origin::stored);
    CHECK(block == 128);
  }
  SUBCASE("with no memory for a copy") {
    tuner(x.dtype()).launch({}, Tensor{x.data(), x.dtype(), std::int64_t{1} << 40});
    CHECK(launches == 1);
    CHECK(block == 64);
    CHECK(warnings.at(0).contains("no memory"));
    CHECK(choose({}).origin == Origin::tuned);
  }
}

TEST_CASE_FIXTURE(Tuning, "times that a debugging aid would distort are not taken") {
  in_new_process({{"CUDA_LAUNCH_BLOCKING", "1"}}, [&] {
    const Choice choice = choose({.check = [&] { return block == 32 ? "wrong" : ""; }});
    CHECK(choice.origin == Origin::untuned);
    CHECK(block == 64);
    CHECK(warnings.at(1).contains("CUDA_LAUNCH_BLOCKING"));
    CHECK(std::ranges::none_of(cache::list(), [](const auto& entry) { return entry.choice.has_value(); }));
  });
}

TEST_CASE_FIXTURE(Tuning, "a launch succeeds however often other threads keep the timer from its samples") {
  int gates = 0;
  int undisturbed_every = 0;
  fake::on_launch([&](const fake::Launch& launch) {
    if (launch.function.name != "kiln_bench_gate") return;
    int* gave_up = *static_cast<int**>(launch.arguments[1]);
    *gave_up = ++gates % undisturbed_every != 0 ? 1 : 0;
  });
  undisturbed_every = 6;
  CHECK(choose({.key = 1}).origin == Origin::tuned);
  CHECK(warnings.empty());
  undisturbed_every = 1'000'000;
  CHECK(choose({.key = 2}).origin == Origin::untuned);
  CHECK(warnings.at(0).contains("keep waiting for the GPU"));
}

TEST_CASE_FIXTURE(Tuning, "a grid has whole clusters, and shared memory can depend on the candidate") {
  candidates = {{.arguments = {3}, .block = 32, .tile = 100, .shared_bytes = 8, .cluster = 4}};
  std::ignore = choose();
  CHECK(grid == 12);
  CHECK(shared_bytes == 8);
  std::ignore = choose({.shared_bytes = [](const Candidate& candidate) {
    return 100 * std::get<std::int64_t>(candidate.arguments[0].value());
  }});
  CHECK(shared_bytes == 300);
}

TEST_CASE_FIXTURE(Tuning, "threads that meet a new key together tune it once") {
  const Tuner tuner = new_tuner();
  std::vector<float> results(6);
  run_in_threads(6, [&](int thread) {
    watch_this_thread();
    const Buffer x{std::vector{1.0F}};
    for (const int size : {10, 100, 1000}) tuner(x.dtype()).launch({.size = size}, x);
    results[static_cast<std::size_t>(thread)] = to_vector<float>(x)[0];
  });
  CHECK(results == std::vector(6, 8.0F));
  CHECK(tuner.choices().size() == 3);
  for (const Choice& choice : tuner.choices()) CHECK(choice.candidate.block == 128);
}

TEST_CASE_FIXTURE(Tuning, "a tuner refuses bad candidates and sizes") {
  check_throws<ArgumentError>([&] { return choose({.size = -1}); }, {"size must be from 0"});
  candidates[1].tile = {1, 0};
  check_throws<ArgumentError>([&] { return new_tuner(); }, {"<1> block 64 tile 1x0 needs a tile"});
  candidates.resize(max_candidates + 1);
  check_throws<ArgumentError>([&] { return new_tuner(); }, {"at most 1000"});
  candidates.clear();
  check_throws<ArgumentError>([&] { return new_tuner(); }, {"at least one"});
}

}  // namespace kiln::test
