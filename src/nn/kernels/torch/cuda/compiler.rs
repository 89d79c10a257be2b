//! Compiles CUDA source with the compiler that LibTorch brings, NVRTC.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use super::library::{self, Handle, call};
use crate::nn::card::Capability;

/// This library of LibTorch's links to NVRTC, whose own name depends on its version.
static NVRTC: LazyLock<Handle> = LazyLock::new(|| library::open(c"libcaffe2_nvrtc.so"));

pub fn has_compiler() -> bool {
    !NVRTC.0.is_null()
}

/// Machine code for one kind of card. It needs no compiler in the driver, so an older driver runs it too.
pub fn compile(source: &str, Capability { major, minor }: Capability) -> Result<Vec<u8>, String> {
    load_builtins()?;
    let text = |text: &str| CString::new(text).expect("it has no NUL");
    let source = text(source);
    let target = text(&format!("--gpu-architecture=sm_{major}{minor}"));
    let options = [target.as_ptr(), c"--use_fast_math".as_ptr()];
    let mut program = null_mut();
    let mut size = 0;
    // SAFETY: these are NVRTC's signatures, and each buffer has the size that NVRTC asked for.
    unsafe {
        call!(NVRTC, c"nvrtcCreateProgram", &raw mut program => *mut *mut c_void, source.as_ptr() => *const c_char,
            null() => *const c_char, 0 => c_int, null() => *const c_void, null() => *const c_void)?;
        let compiled = call!(NVRTC, c"nvrtcCompileProgram", program => *mut c_void, 2 => c_int,
            options.as_ptr() => *const *const c_char);
        if let Err(cause) = compiled {
            call!(NVRTC, c"nvrtcGetProgramLogSize", program => *mut c_void, &raw mut size => *mut usize)?;
            let mut log = vec![0_u8; size];
            call!(NVRTC, c"nvrtcGetProgramLog", program => *mut c_void, log.as_mut_ptr() => *mut u8)?;
            return Err(format!(
                "{cause}: {}",
                String::from_utf8_lossy(&log).trim_end_matches('\0')
            ));
        }
        call!(NVRTC, c"nvrtcGetCUBINSize", program => *mut c_void, &raw mut size => *mut usize)?;
        let mut code = vec![0_u8; size];
        call!(NVRTC, c"nvrtcGetCUBIN", program => *mut c_void, code.as_mut_ptr() => *mut u8)?;
        call!(NVRTC, c"nvrtcDestroyProgram", &raw mut program => *mut *mut c_void).map(|()| code)
    }
}

/// NVRTC opens its second library by name alone, which fails in PyTorch's wheel unless that is loaded already.
fn load_builtins() -> Result<(), String> {
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: this is NVRTC's signature, and `dladdr` fills in a C string if it returns more than 0.
    unsafe {
        call!(NVRTC, c"nvrtcVersion", &raw mut major => *mut c_int, &raw mut minor => *mut c_int)?;
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(
            libc::dlsym(NVRTC.0, c"nvrtcVersion".as_ptr()),
            &raw mut found,
        ) > 0
        {
            let nvrtc = Path::new(OsStr::from_bytes(
                CStr::from_ptr(found.dli_fname).to_bytes(),
            ));
            let builtins = nvrtc.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
            library::open(&CString::new(builtins.as_os_str().as_bytes()).expect("it has no NUL"));
        }
    }
    Ok(())
}
