//! Calls into `shim.cpp`, which reaches what tch lacks.
//!
//! Like tch's own operations, those in the middle of a step panic when LibTorch throws.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use tch::kind::Element;
use tch::{Device, Tensor};
use torch_sys::C_tensor;

use crate::nn::Positioning;
use crate::nn::kernels::AdamStep;

type In = *const C_tensor;
type Out = *mut C_tensor;
/// Null, or what LibTorch threw.
type Thrown = *const c_char;
type Release = unsafe extern "C" fn(*mut c_void);

/// `shim.cpp` has the same values.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum AttentionKernel {
    /// For bf16, from Ampere on.
    Flash,
    /// For any precision and card.
    Efficient,
}

unsafe extern "C" {
    fn tripos_gradients(
        root: In,
        seed: In,
        leaves: *const In,
        count: usize,
        found: *mut Out,
    ) -> Thrown;
    fn tripos_attention(
        kernel: AttentionKernel,
        tensors: *const In,
        longest: *const i64,
        window: *const i64,
        scale: f64,
        dropout: f64,
        context: *mut Out,
    ) -> Thrown;
    fn tripos_cuda_version(version: *mut u32) -> Thrown;
    fn tripos_cuda_configuration(text: *mut *const c_char) -> Thrown;
    fn tripos_adamw(
        slots: *const In,
        rates: *const f64,
        count: usize,
        settings: *const f64,
        norm: *mut f64,
    ) -> Thrown;
    fn tripos_adopt(
        values: *mut f32,
        count: i64,
        owner: *mut c_void,
        release: Release,
        tensor: *mut Out,
    ) -> Thrown;
    fn tripos_send(tensor: In, gpu: usize, sent: *mut Out) -> Thrown;
    fn tripos_peak_memory(gpu: usize, bytes: *mut u64) -> Thrown;
}

/// # Safety
/// `thrown` must come from this thread's last call into the shim.
unsafe fn caught(thrown: Thrown) -> Result<(), String> {
    // SAFETY: the shim's message lives until this thread's next call into it.
    if thrown.is_null() {
        Ok(())
    } else {
        Err(unsafe { CStr::from_ptr(thrown) }
            .to_string_lossy()
            .into_owned())
    }
}

/// # Safety
/// As for [`caught`].
unsafe fn must(thrown: Thrown) {
    // SAFETY: the caller promises the same.
    unsafe { caught(thrown) }.unwrap_or_else(|cause| panic!("{cause}"));
}

fn pointers<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) -> Vec<In> {
    tensors.into_iter().map(Tensor::as_ptr).collect()
}

/// As 12080 for 12.8. None for a LibTorch without CUDA.
pub fn cuda_version() -> Option<u32> {
    let mut version = 0;
    // SAFETY: the shim writes one number.
    unsafe { caught(tripos_cuda_version(&raw mut version)) }
        .ok()
        .map(|()| version)
}

/// LibTorch's own account of how its CUDA half was compiled.
pub fn cuda_configuration() -> Result<String, String> {
    let mut text = std::ptr::null();
    // SAFETY: on success the shim leaves a C string, which lives until this thread's next call into it.
    unsafe {
        caught(tripos_cuda_configuration(&raw mut text))?;
        Ok(CStr::from_ptr(text).to_string_lossy().into_owned())
    }
}

/// The gradient for each leaf, given `seed` as that of `root`. Frees the graph.
pub fn gradients<const N: usize>(
    root: &Tensor,
    seed: &Tensor,
    leaves: &[Tensor; N],
) -> [Tensor; N] {
    let mut found = [null_mut(); N];
    // SAFETY: both arrays hold `N` items, and on success each of `found` is a new tensor for us to own.
    unsafe {
        must(tripos_gradients(
            root.as_ptr(),
            seed.as_ptr(),
            pointers(leaves).as_ptr(),
            N,
            found.as_mut_ptr(),
        ));
        found.map(|tensor| Tensor::from_ptr(tensor))
    }
}

/// `projected` is query, key and value, each `[tokens, heads, head_dim]`. Run `i` of the queries attends to run `i` of
/// the keys, and `lengths` are those of the two kinds of run. A window is counted with their last tokens aligned.
///
/// # Safety
/// The lengths must add up to the tensors' tokens, since the card reads by them unchecked.
pub unsafe fn attention(
    kernel: AttentionKernel,
    projected: &[Tensor; 3],
    lengths: [&[usize]; 2],
    positioning: Positioning,
    scale: f64,
    dropout: f64,
    gpu: usize,
) -> Tensor {
    let offsets = lengths.map(|lengths| {
        let ends = crate::encode::spans(lengths).map(|span| span.end as i32);
        send(&std::iter::once(0).chain(ends).collect::<Vec<_>>(), gpu)
    });
    let longest = lengths.map(|lengths| crate::nn::kernels::padding::longest(lengths) as i64);
    let window = [positioning.before, positioning.after].map(|limit| limit.map_or(-1, i64::from));
    let tensors = pointers(projected.iter().chain(&offsets));
    let mut context = null_mut();
    // SAFETY: the shim reads five tensors, two lengths and two limits, and on success leaves a new tensor for us to own.
    unsafe {
        must(tripos_attention(
            kernel,
            tensors.as_ptr(),
            longest.as_ptr(),
            window.as_ptr(),
            scale,
            dropout,
            &raw mut context,
        ));
        Tensor::from_ptr(context)
    }
}

/// Each slot is a weight, its gradient and its two moments, and has a learning rate and a decay. Returns the gradients' norm.
///
/// # Safety
/// All are written in place, so none may share memory with another, or be read meanwhile.
pub unsafe fn adamw(slots: &[[Tensor; 4]], rates: &[[f64; 2]], step: AdamStep) -> f64 {
    assert_eq!(slots.len(), rates.len());
    let settings = [
        step.number as f64,
        step.clip,
        step.betas[0],
        step.betas[1],
        step.epsilon,
    ];
    let tensors = pointers(slots.as_flattened());
    let mut norm = 0.0;
    // SAFETY: the shim reads four tensors and two rates for each slot, and five settings.
    unsafe {
        must(tripos_adamw(
            tensors.as_ptr(),
            rates.as_ptr().cast(),
            slots.len(),
            settings.as_ptr(),
            &raw mut norm,
        ))
    };
    norm
}

/// A tensor that owns the values where they lie.
pub fn adopt(mut values: Vec<f32>) -> Tensor {
    unsafe extern "C" fn release(owner: *mut c_void) {
        // SAFETY: LibTorch calls this once, with the box from below.
        drop(unsafe { Box::from_raw(owner.cast::<Vec<f32>>()) });
    }
    let start = values.as_mut_ptr();
    let count = values.len() as i64;
    let mut tensor = null_mut();
    // SAFETY: the values live until `release`, and on success the shim leaves a new tensor for us to own.
    unsafe {
        must(tripos_adopt(
            start,
            count,
            Box::into_raw(Box::new(values)).cast(),
            release,
            &raw mut tensor,
        ));
        Tensor::from_ptr(tensor)
    }
}

/// Copies the values to a GPU without waiting for it.
pub fn send<T: Element>(values: &[T], gpu: usize) -> Tensor {
    let mut sent = null_mut();
    // SAFETY: the shim is done with the values when it returns, and on success leaves a new tensor for us to own.
    unsafe {
        let lent = Tensor::from_blob(
            values.as_ptr().cast(),
            &[values.len() as i64],
            &[1],
            T::KIND,
            Device::Cpu,
        );
        must(tripos_send(lent.as_ptr(), gpu, &raw mut sent));
        Tensor::from_ptr(sent)
    }
}

pub fn peak_memory(gpu: usize) -> Result<u64, String> {
    let mut bytes = 0;
    // SAFETY: the shim writes one number.
    unsafe { caught(tripos_peak_memory(gpu, &raw mut bytes)) }.map(|()| bytes)
}
