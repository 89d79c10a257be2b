// Part of libtorch_cuda.so. LibTorch has its two ragged attentions only for CUDA, so these are references for the CPU.
// They refuse what the real ones refuse.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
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
      Tensor probs = scores.mul(scale()).softmax(2), mask = probs.new_ones(probs.sizes());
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

} // namespace

TORCH_LIBRARY_IMPL(aten, CPU, library) {
  library.impl("_flash_attention_forward", torch::CppFunction::makeFromBoxedFunction<flash_forward>());
  library.impl("_flash_attention_backward", torch::CppFunction::makeFromBoxedFunction<flash_backward>());
  library.impl("_efficient_attention_forward", torch::CppFunction::makeFromBoxedFunction<efficient_forward>());
  library.impl("_efficient_attention_backward", torch::CppFunction::makeFromBoxedFunction<efficient_backward>());
}
