//! Compiles CUDA source as it is first needed, with the compiler that LibTorch brings. So building needs no toolkit.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Mutex, PoisonError};

/// A device attribute. The minor version follows it.
const MAJOR_VERSION: c_int = 75;

#[derive(Clone, Copy)]
struct Handle(*mut c_void);

// SAFETY: libraries, and the driver's contexts and modules, may be used from any thread.
unsafe impl Send for Handle {}
unsafe impl Sync for Handle {}

/// This library of LibTorch's links to NVRTC and to the driver, so their functions are found through it.
static LIBRARY: LazyLock<Handle> = LazyLock::new(|| {
    // SAFETY: the name is a C string.
    let library = unsafe { libc::dlopen(c"libcaffe2_nvrtc.so".as_ptr(), libc::RTLD_LAZY) };
    if library.is_null() {
        tracing::warn!("warning: LibTorch's CUDA compiler (NVRTC) is missing, so the GPU runs slow kernels in f32");
    }
    Handle(library)
});

/// A context and a module.
type Loaded = [Handle; 2];

/// By GPU and source. They last as long as the process, as LibTorch's own do.
static MODULES: LazyLock<Mutex<HashMap<(usize, String), Loaded>>> = LazyLock::new(Mutex::default);

/// Calls a function of NVRTC or the driver, given each argument's C type.
macro_rules! call {
    ($name:literal, $($argument:expr => $type:ty),*) => {
        match libc::dlsym(LIBRARY.0, $name.as_ptr()) {
            found if found.is_null() => Err(format!("CUDA has no function {:?}", $name)),
            found => {
                let function = std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> c_int>(found);
                checked($name, function($($argument),*))
            }
        }
    };
}

fn checked(name: &CStr, status: c_int) -> Result<(), String> {
    match status {
        0 => Ok(()),
        2 => Err(format!("{name:?} is out of memory")),
        _ => Err(format!("{name:?} failed with error {status}")),
    }
}

pub fn has_compiler() -> bool {
    !LIBRARY.0.is_null()
}

/// Starts a kernel on the default stream, which is LibTorch's. `grid` is the blocks, and the threads in each.
///
/// # Safety
/// The kernel must take just these addresses and then these settings, and stay within their memory.
pub unsafe fn launch<S>(
    gpu: usize,
    source: String,
    name: &str,
    grid: ([usize; 2], usize),
    addresses: &[*mut c_void],
    settings: &S,
) -> Result<(), String> {
    let [context, module] = match MODULES.lock().unwrap_or_else(PoisonError::into_inner).entry((gpu, source)) {
        Entry::Occupied(entry) => *entry.get(),
        Entry::Vacant(entry) => {
            let loaded = load(gpu, &entry.key().1)?;
            *entry.insert(loaded)
        }
    };
    let mut arguments: Vec<*const c_void> =
        addresses.iter().map(|address| std::ptr::from_ref(address).cast()).collect();
    arguments.push(std::ptr::from_ref(settings).cast());
    let (name, mut kernel) = (CString::new(name).expect("it is a name"), null_mut());
    let [across, down, threads] = [grid.0[0], grid.0[1], grid.1].map(|count| count as c_uint);
    // SAFETY: these are the driver's signatures.
    within(context, || unsafe {
        call!(c"cuModuleGetFunction", &raw mut kernel => *mut *mut c_void, module.0 => *mut c_void,
            name.as_ptr() => *const c_char)?;
        call!(c"cuLaunchKernel", kernel => *mut c_void, across => c_uint, down => c_uint, 1 => c_uint,
            threads => c_uint, 1 => c_uint, 1 => c_uint, 0 => c_uint, null() => *const c_void,
            arguments.as_ptr() => *const *const c_void, null() => *const c_void)
    })
}

fn within(context: Handle, work: impl FnOnce() -> Result<(), String>) -> Result<(), String> {
    let mut popped = null_mut();
    // SAFETY: these are the driver's signatures.
    unsafe {
        call!(c"cuCtxPushCurrent_v2", context.0 => *mut c_void)?;
        work().and(call!(c"cuCtxPopCurrent_v2", &raw mut popped => *mut *mut c_void))
    }
}

fn load(gpu: usize, source: &str) -> Result<Loaded, String> {
    let (mut device, mut context, mut module, mut version) = (0, null_mut(), null_mut(), [0, 0]);
    // SAFETY: these are the driver's signatures. LibTorch has started the driver, and works in the primary context.
    unsafe {
        call!(c"cuDeviceGet", &raw mut device => *mut c_int, gpu as c_int => c_int)?;
        call!(c"cuDevicePrimaryCtxRetain", &raw mut context => *mut *mut c_void, device => c_int)?;
        for (part, attribute) in version.iter_mut().zip(MAJOR_VERSION..) {
            call!(c"cuDeviceGetAttribute", part => *mut c_int, attribute => c_int, device => c_int)?;
        }
        let code = compile(source, version)?;
        within(
            Handle(context),
            || call!(c"cuModuleLoadData", &raw mut module => *mut *mut c_void, code.as_ptr() => *const u8),
        )?;
    }
    Ok([Handle(context), Handle(module)])
}

/// NVRTC opens its second library by name alone, which fails in PyTorch's wheel unless that is loaded already.
fn load_builtins() -> Result<(), String> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: this is NVRTC's signature, and `dladdr` fills in a C string if it returns more than 0.
    unsafe {
        call!(c"nvrtcVersion", &raw mut major => *mut c_int, &raw mut minor => *mut c_int)?;
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(libc::dlsym(LIBRARY.0, c"nvrtcVersion".as_ptr()), &raw mut found) > 0 {
            let nvrtc = Path::new(OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()));
            let builtins = nvrtc.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
            libc::dlopen(
                CString::new(builtins.as_os_str().as_bytes()).expect("it has no NUL").as_ptr(),
                libc::RTLD_LAZY,
            );
        }
    }
    Ok(())
}

fn compile(source: &str, [major, minor]: [c_int; 2]) -> Result<Vec<u8>, String> {
    load_builtins()?;
    let text = |text: &str| CString::new(text).expect("it has no NUL");
    let (source, target) = (text(source), text(&format!("--gpu-architecture=sm_{major}{minor}")));
    let (options, mut program, mut size) = ([target.as_ptr(), c"--use_fast_math".as_ptr()], null_mut(), 0);
    // SAFETY: these are NVRTC's signatures, and each buffer has the size that NVRTC asked for.
    unsafe {
        call!(c"nvrtcCreateProgram", &raw mut program => *mut *mut c_void, source.as_ptr() => *const c_char,
            null() => *const c_char, 0 => c_int, null() => *const c_void, null() => *const c_void)?;
        let compiled = call!(c"nvrtcCompileProgram", program => *mut c_void, 2 => c_int,
            options.as_ptr() => *const *const c_char);
        if let Err(cause) = compiled {
            call!(c"nvrtcGetProgramLogSize", program => *mut c_void, &raw mut size => *mut usize)?;
            let mut log = vec![0_u8; size];
            call!(c"nvrtcGetProgramLog", program => *mut c_void, log.as_mut_ptr() => *mut u8)?;
            return Err(format!("{cause}: {}", String::from_utf8_lossy(&log)));
        }
        call!(c"nvrtcGetCUBINSize", program => *mut c_void, &raw mut size => *mut usize)?;
        let mut code = vec![0_u8; size];
        call!(c"nvrtcGetCUBIN", program => *mut c_void, code.as_mut_ptr() => *mut u8)?;
        call!(c"nvrtcDestroyProgram", &raw mut program => *mut *mut c_void).map(|()| code)
    }
}
