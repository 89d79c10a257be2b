//! NVIDIA's driver: what a card is, and starting our kernels on it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Mutex, PoisonError};

use super::compiler::compile;
use super::library::{self, Handle, call};
use crate::nn::card::{Capability, Card};

const MAJOR_CAPABILITY: c_int = 75;
const MINOR_CAPABILITY: c_int = 76;

static DRIVER: LazyLock<Handle> = LazyLock::new(|| library::open(c"libcuda.so.1"));

#[derive(Clone, Copy)]
struct Loaded {
    context: Handle,
    module: Handle,
}

/// By GPU and source. They last as long as the process, as LibTorch's own do.
static MODULES: LazyLock<Mutex<HashMap<(usize, String), Loaded>>> = LazyLock::new(Mutex::default);

/// None of these calls opens the card, which in exclusive mode would keep every other process from it.
pub fn card(index: usize) -> Result<Card, String> {
    let device = device(index)?;
    let mut name = [0_u8; 256];
    let mut memory = 0;
    let mut major = 0;
    let mut minor = 0;
    let mut driver = 0;
    // SAFETY: these are the driver's signatures. The name's last byte stays NUL.
    unsafe {
        call!(DRIVER, c"cuDeviceGetName", name.as_mut_ptr() => *mut u8, 255 => c_int, device => c_int)?;
        call!(DRIVER, c"cuDeviceTotalMem_v2", &raw mut memory => *mut usize, device => c_int)?;
        call!(DRIVER, c"cuDriverGetVersion", &raw mut driver => *mut c_uint)?;
        for (part, attribute) in [
            (&mut major, MAJOR_CAPABILITY),
            (&mut minor, MINOR_CAPABILITY),
        ] {
            call!(DRIVER, c"cuDeviceGetAttribute", part => *mut c_uint, attribute => c_int, device => c_int)?;
        }
    }
    let name = CStr::from_bytes_until_nul(&name)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    Ok(Card {
        index,
        name,
        capability: Capability { major, minor },
        memory,
        driver,
    })
}

fn device(index: usize) -> Result<c_int, String> {
    let mut device = 0;
    // SAFETY: these are the driver's signatures.
    unsafe {
        call!(DRIVER, c"cuInit", 0 => c_uint)?;
        call!(DRIVER, c"cuDeviceGet", &raw mut device => *mut c_int, index as c_int => c_int)?;
    }
    Ok(device)
}

/// Starts a kernel on the default stream, which is LibTorch's. Each of the `blocks` has that many `threads`.
///
/// # Safety
/// The kernel must take just these addresses and then these settings, and stay within their memory.
pub unsafe fn launch<S>(
    gpu: usize,
    source: String,
    name: &str,
    blocks: [usize; 2],
    threads: usize,
    addresses: &[*mut c_void],
    settings: &S,
) -> Result<(), String> {
    let Loaded { context, module } = loaded(gpu, source)?;
    let mut arguments: Vec<*const c_void> = addresses
        .iter()
        .map(|address| std::ptr::from_ref(address).cast())
        .collect();
    arguments.push(std::ptr::from_ref(settings).cast());
    let name = CString::new(name).expect("it is a name");
    let [across, down, threads] = [blocks[0], blocks[1], threads].map(|count| count as c_uint);
    let mut kernel = null_mut();
    // SAFETY: these are the driver's signatures.
    unsafe {
        within(context, || {
            call!(DRIVER, c"cuModuleGetFunction", &raw mut kernel => *mut *mut c_void, module.0 => *mut c_void,
            name.as_ptr() => *const c_char)?;
            call!(DRIVER, c"cuLaunchKernel", kernel => *mut c_void, across => c_uint, down => c_uint, 1 => c_uint,
            threads => c_uint, 1 => c_uint, 1 => c_uint, 0 => c_uint, null() => *const c_void,
            arguments.as_ptr() => *const *const c_void, null() => *const c_void)
        })
    }
}

/// # Safety
/// `context` must be one that the driver gave.
unsafe fn within(context: Handle, work: impl FnOnce() -> Result<(), String>) -> Result<(), String> {
    let mut popped = null_mut();
    // SAFETY: these are the driver's signatures.
    unsafe {
        call!(DRIVER, c"cuCtxPushCurrent_v2", context.0 => *mut c_void)?;
        work().and(call!(DRIVER, c"cuCtxPopCurrent_v2", &raw mut popped => *mut *mut c_void))
    }
}

fn loaded(gpu: usize, source: String) -> Result<Loaded, String> {
    let mut modules = MODULES.lock().unwrap_or_else(PoisonError::into_inner);
    let entry = match modules.entry((gpu, source)) {
        Entry::Occupied(entry) => return Ok(*entry.get()),
        Entry::Vacant(entry) => entry,
    };
    let code = compile(&entry.key().1, card(gpu)?.capability)?;
    let device = device(gpu)?;
    let mut context = null_mut();
    let mut module = null_mut();
    // SAFETY: these are the driver's signatures. LibTorch works in the primary context.
    unsafe {
        call!(DRIVER, c"cuDevicePrimaryCtxRetain", &raw mut context => *mut *mut c_void, device => c_int)?;
        within(
            Handle(context),
            || call!(DRIVER, c"cuModuleLoadData", &raw mut module => *mut *mut c_void, code.as_ptr() => *const u8),
        )?;
    }
    Ok(*entry.insert(Loaded {
        context: Handle(context),
        module: Handle(module),
    }))
}
