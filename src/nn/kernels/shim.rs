//! Safe calls into `shim.cpp`, which reaches what tch lacks.
//!
//! Like tch's own operations, those in the middle of a step panic when LibTorch throws.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

use tch::Tensor;
use torch_sys::C_tensor;

use super::{ADAM_EPSILON, AdamStep, BETAS};

type In = *const C_tensor;
type Out = *mut C_tensor;
/// Null, or what LibTorch threw.
type Thrown = *const c_char;

unsafe extern "C" {
    fn tripos_gradients(root: In, seed: In, leaves: *const In, count: usize, found: *mut Out) -> Thrown;
    fn tripos_flash_attention(tensors: *const In, longest: *const i64, dropout: f64, context: *mut Out) -> Thrown;
    fn tripos_norm(tensors: *const In, count: usize, norm: *mut f64) -> Thrown;
    fn tripos_adamw(columns: *const In, count: usize, settings: *const f64) -> Thrown;
    fn tripos_peak_memory(gpu: usize, bytes: *mut u64) -> Thrown;
}

fn caught(thrown: Thrown) -> Result<(), String> {
    // SAFETY: the shim's message lives until this thread's next call into it.
    if thrown.is_null() { Ok(()) } else { Err(unsafe { CStr::from_ptr(thrown) }.to_string_lossy().into_owned()) }
}

fn must(thrown: Thrown) {
    caught(thrown).unwrap_or_else(|cause| panic!("{cause}"));
}

fn pointers<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) -> Vec<In> {
    tensors.into_iter().map(Tensor::as_ptr).collect()
}

/// Loads LibTorch's CUDA half, if it has one. No symbol of it is named, so the linker leaves it out.
pub fn load_cuda() -> bool {
    // SAFETY: the name is a C string, and the library is meant to be loaded beside libtorch_cpu.
    !unsafe { libc::dlopen(c"libtorch_cuda.so".as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) }.is_null()
}

/// The gradient for each leaf, given `seed` as that of `root`. Frees the graph.
pub fn gradients(root: &Tensor, seed: &Tensor, leaves: &[&Tensor]) -> Vec<Tensor> {
    let (leaves, mut found) = (pointers(leaves.iter().copied()), vec![null_mut(); leaves.len()]);
    // SAFETY: both arrays hold `count` items, and on success each of `found` is a new tensor for us to own.
    unsafe {
        must(tripos_gradients(root.as_ptr(), seed.as_ptr(), leaves.as_ptr(), leaves.len(), found.as_mut_ptr()));
        found.into_iter().map(|tensor| Tensor::from_ptr(tensor)).collect()
    }
}

/// `projected` is query, key and value, each `[tokens, heads, width]`; `lengths` are those of the queries and the keys.
pub fn flash_attention(projected: [&Tensor; 3], lengths: [&[usize]; 2], dropout: f64) -> Result<Tensor, String> {
    let offsets = lengths.map(|lengths| {
        let ends = crate::encode::spans(lengths).map(|span| span.end as i32);
        Tensor::from_slice(&std::iter::once(0).chain(ends).collect::<Vec<_>>()).to_device(projected[0].device())
    });
    let longest = lengths.map(|lengths| lengths.iter().max().map_or(0, |&length| length as i64));
    let (tensors, mut context) = (pointers(projected.into_iter().chain(&offsets)), null_mut());
    // SAFETY: the shim reads five tensors and two lengths, and on success leaves a new tensor for us to own.
    unsafe {
        caught(tripos_flash_attention(tensors.as_ptr(), longest.as_ptr(), dropout, &raw mut context))?;
        Ok(Tensor::from_ptr(context))
    }
}

pub fn norm(tensors: &[Tensor]) -> f64 {
    let mut norm = 0.0;
    // SAFETY: the array holds `count` tensors, which outlive the call.
    must(unsafe { tripos_norm(pointers(tensors).as_ptr(), tensors.len(), &raw mut norm) });
    norm
}

/// `columns` are the weights, gradients, first moments and second moments.
pub fn adamw(columns: [&[Tensor]; 4], step: AdamStep) {
    let count = columns[0].len();
    assert!(columns.iter().all(|column| column.len() == count));
    let settings =
        [step.number as f64, step.divisor, step.learning_rate, BETAS[0], BETAS[1], step.weight_decay, ADAM_EPSILON];
    // SAFETY: the shim reads four times `count` tensors and seven settings.
    must(unsafe { tripos_adamw(pointers(columns.into_iter().flatten()).as_ptr(), count, settings.as_ptr()) });
}

pub fn peak_memory(gpu: usize) -> Result<u64, String> {
    let mut bytes = 0;
    // SAFETY: the shim writes one number.
    caught(unsafe { tripos_peak_memory(gpu, &raw mut bytes) }).map(|()| bytes)
}
