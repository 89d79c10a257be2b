// Part of libtorch_cuda.so. LibTorch has these attentions only for CUDA, so these are references for the CPU.
// They refuse what the real ones refuse, and have their faults.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/SDPBackend.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/native/transformers/attention.h>
#include <torch/library.h>

#include <array>
#include <cmath>

namespace {

using at::Tensor;

constexpr int64_t CAUSAL_FROM_BOTTOM_RIGHT = 2;

// An operation's arguments, by their names in its schema.
class Arguments {
public:
  Arguments(const c10::OperatorHandle &operation, torch::jit::Stack *stack)
      : schema(operation.schema()), values(torch::jit::pop(*stack, schema.arguments().size())) {}
  const c10::IValue &operator[](const char *name) const { return values[schema.argumentIndexWithName(name).value()]; }
  Tensor tensor(const char *name) const { return (*this)[name].toTensor(); }

private:
  const c10::FunctionSchema &schema;
  std::vector<c10::IValue> values;
};

// Run `i` of the queries attends to run `i` of the keys. Each of the three is [tokens, heads, head_dim].
struct Attention {
  Tensor query, key, value, query_offsets, key_offsets;
  int64_t longest_query, longest_key;
  double dropout;
  std::optional<double> given_scale;
  // How far back and ahead a query sees, with the ends of the two runs aligned; or -1 for no limit.
  int64_t before, after;
  // Added to the scores: [runs, heads, queries, keys].
  Tensor bias = {};
  // Whether every run and head starts at the same offset in the generator.
  bool repeats_its_mask = false;

  Tensor forward(int64_t seed) const {
    Tensor context = query.new_empty(query.sizes());
    each_run(seed, [&](auto of_queries, auto of_keys, Tensor probs, Tensor mask) {
      of_queries(context).copy_(probs.mul(mask).bmm(of_keys(value).to(at::kFloat)));
    });
    return context;
  }

  std::array<Tensor, 3> backward(const Tensor &gradient, const Tensor &context, int64_t seed) const {
    TORCH_CHECK(gradient.scalar_type() == query.scalar_type(), "query and dout must have the same dtype");
    Tensor grad_query = query.clone(), grad_key = key.clone(), grad_value = value.clone();
    each_run(seed, [&](auto of_queries, auto of_keys, Tensor probs, Tensor mask) {
      Tensor grad_context = of_queries(gradient).to(at::kFloat);
      Tensor grad_probs = grad_context.bmm(of_keys(value).to(at::kFloat).transpose(1, 2)).mul(mask);
      Tensor grad_scores = probs.mul(grad_probs.sub(grad_context.mul(of_queries(context)).sum(2, true))).mul(scale());
      of_queries(grad_query).copy_(grad_scores.bmm(of_keys(key).to(at::kFloat)));
      of_keys(grad_key).copy_(grad_scores.transpose(1, 2).bmm(of_queries(query).to(at::kFloat)));
      of_keys(grad_value).copy_(probs.mul(mask).transpose(1, 2).bmm(grad_context));
    });
    return {grad_query, grad_key, grad_value};
  }

  double scale() const { return given_scale.value_or(1 / std::sqrt(query.size(2))); }

  template <class Work> void each_run(int64_t seed, Work work) const {
    for (const Tensor &part : {query, key, value}) {
      TORCH_CHECK(part.dim() == 3 && part.stride(2) == 1 && part.scalar_type() == query.scalar_type());
      TORCH_CHECK(part.size(2) * part.element_size() % 16 == 0 && size_t(part.data_ptr()) % 16 == 0,
                  "a head is misaligned");
    }
    const int *queries = query_offsets.data_ptr<int>(), *keys = key_offsets.data_ptr<int>();
    const int runs = query_offsets.numel() - 1;
    TORCH_CHECK(runs > 0 && key_offsets.numel() == runs + 1 && key.sizes() == value.sizes());
    TORCH_CHECK(queries[runs] == query.size(0) && keys[runs] == key.size(0));
    auto generator = at::detail::createCPUGenerator(seed);
    for (int run = 0; run < runs; ++run) {
      TORCH_CHECK(queries[run + 1] - queries[run] <= longest_query && keys[run + 1] - keys[run] <= longest_key);
      // [heads, tokens, head_dim]
      auto of_queries = [&](const Tensor &all) { return all.slice(0, queries[run], queries[run + 1]).transpose(0, 1); };
      auto of_keys = [&](const Tensor &all) { return all.slice(0, keys[run], keys[run + 1]).transpose(0, 1); };
      Tensor scores = of_queries(query).to(at::kFloat).bmm(of_keys(key).to(at::kFloat).transpose(1, 2));
      Tensor seen = scores.new_ones({scores.size(1), scores.size(2)}, at::kBool);
      const int64_t lead = scores.size(2) - scores.size(1);
      seen = before < 0 ? seen : seen.triu(lead - before);
      seen = after < 0 ? seen : seen.tril(lead + after);
      scores.masked_fill_(seen.logical_not(), -INFINITY);
      scores = bias.defined() ? scores.mul(scale()).add(bias[run]) : scores.mul(scale());
      Tensor probs = scores.softmax(2), mask = probs.new_ones(probs.sizes());
      if (repeats_its_mask)
        generator.set_current_seed(seed), mask = mask.narrow(0, 0, 1);
      if (dropout > 0)
        mask.bernoulli_(1 - dropout, generator).div_(1 - dropout);
      work(of_queries, of_keys, probs, mask);
    }
  }
};

// From the default generator, as on a card, so that `manual_seed` decides the mask.
Tensor draw_seed(const Tensor &like) { return like.new_empty({1}, at::kLong).random_(); }

Attention flash(const Arguments &given) {
  Tensor query = given.tensor("query");
  TORCH_CHECK(query.scalar_type() == at::kBFloat16, "FlashAttention only support fp16 and bf16 data type");
  TORCH_CHECK(query.size(-1) <= 256, "FlashAttention only supports head dimension at most 256");
  auto limit = [&](const char *name) { return given[name].toOptional<int64_t>().value_or(-1); };
  return {query,
          given.tensor("key"),
          given.tensor("value"),
          given.tensor("cum_seq_q"),
          given.tensor("cum_seq_k"),
          given["max_q"].toInt(),
          given["max_k"].toInt(),
          given["dropout_p"].toDouble(),
          given["scale"].toOptional<double>(),
          limit("window_size_left"),
          given["is_causal"].toBool() ? 0 : limit("window_size_right")};
}

void flash_forward(const c10::OperatorHandle &operation, torch::jit::Stack *stack) {
  Attention attention = flash(Arguments(operation, stack));
  Tensor seed = draw_seed(attention.query), context = attention.forward(seed.item<int64_t>());
  Tensor logsumexp = context.new_empty({context.size(1), context.size(0)}, at::kFloat);
  torch::jit::push(*stack, context, logsumexp, seed, seed.new_empty({}), context.new_empty({0}));
}

void flash_backward(const c10::OperatorHandle &operation, torch::jit::Stack *stack) {
  Arguments given(operation, stack);
  auto found =
      flash(given).backward(given.tensor("grad_out"), given.tensor("out"), given.tensor("rng_state").item<int64_t>());
  torch::jit::push(*stack, found[0], found[1], found[2]);
}

Attention efficient(const Arguments &given) {
  auto unbatched = [&](const char *name) {
    TORCH_CHECK(given.tensor(name).dim() == 4 && given.tensor(name).size(0) == 1,
                "cu_seqlen only supports batch_size=1");
    return given.tensor(name).squeeze(0);
  };
  bool has_bias = given["bias"].isTensor() && given.tensor("bias").defined();
  const int64_t mask_type = given["custom_mask_type"].toInt();
  TORCH_CHECK(!has_bias && (mask_type == 0 || mask_type == CAUSAL_FROM_BOTTOM_RIGHT), "simulator: no such mask");
  return {unbatched("query"),
          unbatched("key"),
          unbatched("value"),
          given.tensor("cu_seqlens_q"),
          given.tensor("cu_seqlens_k"),
          given["max_seqlen_q"].toInt(),
          given["max_seqlen_k"].toInt(),
          given["dropout_p"].toDouble(),
          given["scale"].toOptional<double>(),
          -1,
          mask_type == CAUSAL_FROM_BOTTOM_RIGHT ? 0 : -1};
}

void efficient_forward(const c10::OperatorHandle &operation, torch::jit::Stack *stack) {
  Arguments given(operation, stack);
  Attention attention = efficient(given);
  // The offset is a multiple of `max_seqlen_k`, which attention.cu sets to 0 and attention_backward.cu does not.
  attention.repeats_its_mask = true;
  Tensor seed = draw_seed(attention.query), context = attention.forward(seed.item<int64_t>());
  int64_t kept = given["compute_log_sumexp"].toBool() ? (attention.longest_query + 31) / 32 * 32 : 0;
  Tensor logsumexp = context.new_empty({attention.query_offsets.numel() - 1, context.size(1), kept}, at::kFloat);
  torch::jit::push(*stack, context.unsqueeze(0).clone(), logsumexp, seed, seed.new_empty({}), attention.longest_query,
                   attention.longest_key);
}

void efficient_backward(const c10::OperatorHandle &operation, torch::jit::Stack *stack) {
  Arguments given(operation, stack);
  TORCH_CHECK(given.tensor("logsumexp").numel() > 0, "LSE is not correctly aligned");
  auto found = efficient(given).backward(given.tensor("grad_out_").squeeze(0), given.tensor("out").squeeze(0),
                                         given.tensor("philox_seed").item<int64_t>());
  torch::jit::push(*stack, found[0].unsqueeze(0), found[1].unsqueeze(0), found[2].unsqueeze(0), Tensor());
}

// [batch, heads, tokens, head_dim] as runs of one length, and back.
Tensor as_runs(const Tensor &batch) { return batch.transpose(1, 2).flatten(0, 1).contiguous(); }
Tensor as_batch(const Tensor &runs, const Tensor &like) {
  return runs.view({like.size(0), like.size(2), like.size(1), like.size(3)}).transpose(1, 2).clone();
}

Attention padded(const Arguments &given) {
  Tensor query = given.tensor("query"), key = given.tensor("key");
  TORCH_CHECK(!given["is_causal"].toBool(), "simulator: no such mask");
  auto offsets = [](const Tensor &batch) {
    Tensor lengths = batch.new_full({batch.size(0) + 1}, batch.size(2), at::kInt);
    return lengths.cumsum(0, at::kInt).sub(batch.size(2));
  };
  return {as_runs(query),
          as_runs(key),
          as_runs(given.tensor("value")),
          offsets(query),
          offsets(key),
          query.size(2),
          key.size(2),
          given["dropout_p"].toDouble(),
          given["scale"].toOptional<double>(),
          -1,
          -1,
          given.tensor("attn_bias")};
}

void padded_forward(const c10::OperatorHandle &operation, torch::jit::Stack *stack) {
  Arguments given(operation, stack);
  Tensor query = given.tensor("query"), seed = draw_seed(query);
  Tensor context = as_batch(padded(given).forward(seed.item<int64_t>()), query);
  Tensor logsumexp = query.new_empty({query.size(0), query.size(1), (query.size(2) + 31) / 32 * 32}, at::kFloat);
  torch::jit::push(*stack, context, logsumexp, seed, seed.new_empty({}));
}

void padded_backward(const c10::OperatorHandle &operation, torch::jit::Stack *stack) {
  Arguments given(operation, stack);
  auto found = padded(given).backward(as_runs(given.tensor("grad_out_")), as_runs(given.tensor("out")),
                                      given.tensor("philox_seed").item<int64_t>());
  Tensor query = given.tensor("query"), key = given.tensor("key");
  torch::jit::push(*stack, as_batch(found[0], query), as_batch(found[1], key), as_batch(found[2], key), Tensor());
}

// Flash attention takes no mask, so `scaled_dot_product_attention` with one goes here on a card.
int64_t choose_efficient(const Tensor &, const Tensor &, const Tensor &, const std::optional<Tensor> &, double, bool,
                         std::optional<double>, bool) {
  return int64_t(at::SDPBackend::efficient_attention);
}

} // namespace

namespace at::native {
REGISTER_CUDA_DISPATCH(_fused_sdp_choice_stub, &choose_efficient)
}

TORCH_LIBRARY_IMPL(aten, CPU, library) {
  library.impl("_flash_attention_forward", torch::CppFunction::makeFromBoxedFunction<flash_forward>());
  library.impl("_flash_attention_backward", torch::CppFunction::makeFromBoxedFunction<flash_backward>());
  library.impl("_efficient_attention_forward", torch::CppFunction::makeFromBoxedFunction<efficient_forward>());
  library.impl("_efficient_attention_backward", torch::CppFunction::makeFromBoxedFunction<efficient_backward>());
  library.impl("_scaled_dot_product_efficient_attention", torch::CppFunction::makeFromBoxedFunction<padded_forward>());
  library.impl("_scaled_dot_product_efficient_attention_backward",
               torch::CppFunction::makeFromBoxedFunction<padded_backward>());
}
