//! Attention with no padding, as one call of LibTorch's for all sequences, under its own autograd.

use tch::{Kind, Tensor as Raw};

use crate::nn::kernels::engine::Attending;
use crate::nn::kernels::torch::shim::{self, AttentionKernel};

/// Both kernels load a head in pieces of this many values.
const HEAD_ALIGNMENT: i64 = 8;
const WIDEST_FLASH_HEAD: i64 = 256;

/// `projected` is query, key and value.
pub fn attend(projected: &[Raw; 3], how: &Attending, gpu: usize) -> Raw {
    let (hidden, heads) = (projected[0].size()[1], how.heads as i64);
    let head_dim = hidden / heads;
    // Zeros add nothing to a product.
    let padding = (-head_dim).rem_euclid(HEAD_ALIGNMENT);
    let by_head = projected.each_ref().map(|raw| {
        let raw = raw.view([-1, heads, head_dim]);
        if padding == 0 { raw } else { raw.constant_pad_nd([0, padding]) }
    });
    let has_flash = projected[0].kind() == Kind::BFloat16 && head_dim <= WIDEST_FLASH_HEAD;
    let kernel = if has_flash { AttentionKernel::Flash } else { AttentionKernel::Efficient };
    if how.dropout.rate() > 0.0 {
        tch::manual_seed(how.dropout.seed.cast_signed());
    }
    let scale = (head_dim as f64).sqrt().recip();
    let context = shim::attention(kernel, &by_head, [&how.queries, &how.keys], scale, how.dropout.rate(), gpu);
    let context = if padding == 0 { context } else { context.narrow(2, 0, head_dim).contiguous() };
    context.view([-1, hidden])
}
