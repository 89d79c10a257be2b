//! Attention with no padding, under LibTorch's own autograd.

use tch::{Device, Kind, Tensor as Raw};

use super::{shim, signed};
use crate::nn::kernels::engine::Attending;

pub fn has_flash_attention(gpu: usize) -> bool {
    let Ok(token) = Raw::f_zeros([1, 1, 64], (Kind::BFloat16, Device::Cuda(gpu))) else { return false };
    super::has_compiler() && shim::flash_attention([&token; 3], [&[1], &[1]], 0.0, gpu).is_ok()
}

/// `projected` is query, key and value.
pub fn attend(projected: &[Raw; 3], how: &Attending, gpu: usize) -> Raw {
    let (hidden, heads, rate) = (projected[0].size()[1], how.heads as i64, how.dropout.rate());
    let width = hidden / heads;
    let [query, key, value] = projected.each_ref().map(|raw| raw.view([-1, heads, width]));
    if rate > 0.0 {
        tch::manual_seed(how.dropout.seed.cast_signed());
    }
    if query.kind() == Kind::BFloat16 && width % 8 == 0 && width <= 256 {
        let context = shim::flash_attention([&query, &key, &value], [&how.queries, &how.keys], rate, gpu);
        return context.unwrap_or_else(|cause| panic!("{cause}")).view([-1, hidden]);
    }
    // One split, and not a slice for each sequence: a slice's backward pass fills a whole tensor with zeros.
    let split = |raw: &Raw, lengths: &[usize]| raw.split_with_sizes(signed(lengths), 0).into_iter();
    let sequences = split(&query, &how.queries).zip(split(&key, &how.keys)).zip(split(&value, &how.keys));
    let contexts = sequences.map(|((query, key), value)| {
        let [query, key, value] = [query, key, value].map(|raw| raw.transpose(0, 1).unsqueeze(0));
        let context = Raw::scaled_dot_product_attention(&query, &key, &value, None::<Raw>, rate, false, None, false);
        context.squeeze_dim(0).transpose(0, 1) // [tokens, heads, width]
    });
    Raw::cat(&contexts.collect::<Vec<_>>(), 0).reshape([-1, hidden])
}
