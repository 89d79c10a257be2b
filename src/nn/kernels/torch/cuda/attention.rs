//! Attention as one call of LibTorch's for all sequences, under its own autograd. It pads only where no ragged
//! kernel serves.

use std::ops::Range;

use tch::{Kind, Tensor as Raw};

use super::send;
use crate::encode::Segment;
use crate::nn::kernels::engine::AttentionConfig;
use crate::nn::kernels::mask::AttentionMask;
use crate::nn::kernels::padding::{padded_rows, unpadded_rows};
use crate::nn::kernels::torch::shim::{self, AttentionKernel};

/// The kernels load a head in pieces of this many values.
const HEAD_ALIGNMENT: i64 = 8;
const WIDEST_FLASH_HEAD: i64 = 256;

/// `projected` is query, key and value.
pub fn attend(projected: &[Raw; 3], config: &AttentionConfig, gpu: usize) -> Raw {
    let hidden = projected[0].size()[1];
    let heads = config.heads as i64;
    let mask = &*config.mask;
    let head_dim = hidden / heads;
    let has_flash = projected[0].kind() == Kind::BFloat16 && head_dim <= WIDEST_FLASH_HEAD;
    let has_window =
        mask.positioning.before.is_some() || mask.positioning.after.is_some_and(|after| after > 0);
    // PyTorch's ragged efficient attention draws one dropout mask going forward and others going back, since only the
    // way back counts `max_seqlen_k` into the generator's offset.
    let segments =
        aligned(mask).filter(|_| has_flash || (!has_window && config.dropout.rate() == 0.0));

    // Zeros add nothing to a product.
    let padding = (-head_dim).rem_euclid(HEAD_ALIGNMENT);
    let [query, key, value] = projected.each_ref().map(|raw| {
        let own = raw.size()[1] / head_dim;
        let raw = raw
            .view([-1, own, 1, head_dim])
            .expand([-1, own, heads / own, head_dim], false);
        let raw = raw.reshape([-1, heads, head_dim]).contiguous();
        if padding == 0 {
            raw
        } else {
            raw.constant_pad_nd([0, padding])
        }
    });
    if config.dropout.rate() > 0.0 {
        tch::manual_seed(config.dropout.seed.cast_signed());
    }
    let scale = (head_dim as f64).sqrt().recip();
    let dropout = config.dropout.rate();
    let context = if let Some(segments) = segments {
        let key_count = |segment: &Segment| segment.keys.iter().map(Range::len).sum::<usize>();
        let (queries, keys): (Vec<_>, Vec<_>) = segments
            .iter()
            .map(|segment| (segment.queries.len(), key_count(segment)))
            .unzip();
        let gathered = (segments != mask.segments || !mask.has_whole_segments()).then(|| {
            send(
                segments
                    .iter()
                    .flat_map(|segment| segment.keys.iter().cloned().flatten()),
                gpu,
            )
        });
        let [key, value] = [key, value].map(|all| {
            gathered
                .iter()
                .fold(all, |all, rows| all.index_select(0, rows))
        });
        let kernel = if has_flash {
            AttentionKernel::Flash
        } else {
            AttentionKernel::Efficient
        };
        assert_eq!(
            [query.size()[0], key.size()[0]],
            [&queries, &keys].map(|lengths| lengths.iter().sum::<usize>() as i64)
        );
        // SAFETY: the lengths were just checked, and values have the rows of keys.
        unsafe {
            shim::attention(
                kernel,
                &[query, key, value],
                [&queries, &keys],
                mask.positioning,
                scale,
                dropout,
                gpu,
            )
        }
    } else {
        masked([query, key, value], mask, scale, dropout, gpu)
    };
    let context = if padding == 0 {
        context
    } else {
        context.narrow(2, 0, head_dim).contiguous()
    };
    context.view([-1, hidden])
}

/// The ragged kernels know no position ids. They count back from a segment's last query and its last key, so each segment must
/// have consecutive positions that end together. None where no split of the segments gives that.
fn aligned(mask: &AttentionMask) -> Option<Vec<Segment>> {
    if mask.positioning.is_unlimited() {
        return Some(mask.segments.clone());
    }
    let mut parts = Vec::new();
    let [query_positions, key_positions] = &mask.positions;
    for segment in &mask.segments {
        let mut start = segment.queries.start;
        for positions in query_positions[segment.queries.clone()].chunk_by(|a, b| a + 1 == *b) {
            let part = mask.trimmed(segment, start..start + positions.len());
            let backwards = part
                .keys
                .iter()
                .cloned()
                .flatten()
                .rev()
                .map(|key| i64::from(key_positions[key]));
            let last = i64::from(positions[positions.len() - 1]);
            if backwards
                .zip(0..)
                .any(|(position, distance)| position != last - distance)
            {
                return None;
            }
            start = part.queries.end;
            parts.push(part);
        }
    }
    Some(parts)
}

/// The mask is made on the card, since it is far larger than what it is made from.
fn masked(by_head: [Raw; 3], mask: &AttentionMask, scale: f64, dropout: f64, gpu: usize) -> Raw {
    let count = mask.queries.len() as i64;
    let longest = mask.longest();
    // Padding repeats a sequence's last token, so that every query sees some key.
    let queries = padded_rows(&mask.queries);
    let keys = padded_rows(&mask.keys);
    let mut seen = vec![0_u8; mask.segments.len() * longest[1]];
    let segments = mask.by_sequence(&mask.segments);
    let segments = segments
        .iter()
        .flat_map(|([_, keys], segments)| segments.iter().map(|segment| (keys.start, segment)));
    for ((first, segment), seen) in segments.zip(seen.chunks_mut(longest[1])) {
        segment
            .keys
            .iter()
            .for_each(|keys| seen[keys.start - first..keys.end - first].fill(1));
    }
    let segment_index = |query: &usize| {
        mask.segments
            .partition_point(|segment| segment.queries.end <= *query)
    };
    let seen = shim::send(&seen, gpu)
        .view([-1, longest[1] as i64])
        .index_select(0, &send(queries.iter().map(segment_index), gpu));
    let mut allowed = seen
        .view([count, -1, longest[1] as i64])
        .to_kind(Kind::Bool);
    if !mask.positioning.is_unlimited() {
        let windows = || {
            queries
                .iter()
                .map(|&query| mask.positioning.window(mask.positions[0][query]))
        };
        let from = send(windows().map(|window| *window.start() as usize), gpu).view([count, -1, 1]);
        let to = send(windows().map(|window| *window.end() as usize), gpu).view([count, -1, 1]);
        let positions =
            send(keys.iter().map(|&key| mask.positions[1][key] as usize), gpu).view([count, 1, -1]);
        allowed = allowed
            .logical_and(&positions.ge_tensor(&from))
            .logical_and(&positions.le_tensor(&to));
    }
    let allowed = allowed.unsqueeze(1);

    let [_, heads, head_dim] = by_head[0].size()[..].try_into().expect("it has heads");
    let rows = [queries, keys].map(|rows| send(rows, gpu));
    let [query, key, value] = [0, 1, 2].map(|index| {
        by_head[index]
            .index_select(0, &rows[index.min(1)])
            .view([count, -1, heads, head_dim])
            .transpose(1, 2)
    });
    let context = Raw::scaled_dot_product_attention(
        &query,
        &key,
        &value,
        Some(&allowed),
        dropout,
        false,
        scale,
        false,
    );
    context
        .transpose(1, 2)
        .reshape([-1, heads, head_dim])
        .index_select(0, &send(unpadded_rows(&mask.queries), gpu))
}
