//! CUDA's libraries, opened by name when they are first needed. So building needs no toolkit.

use std::ffi::{CStr, c_int, c_void};

/// A library, a context or a module.
#[derive(Clone, Copy)]
pub struct Handle(pub *mut c_void);

// SAFETY: libraries, and the driver's contexts and modules, may be used from any thread.
unsafe impl Send for Handle {}
unsafe impl Sync for Handle {}

/// Null if there is no such library.
pub fn open(name: &CStr) -> Handle {
    // SAFETY: the name is a C string.
    Handle(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) })
}

/// Calls a function of a library, given each argument's C type.
macro_rules! call {
    ($library:expr, $name:literal, $($argument:expr => $type:ty),*) => {
        match Some($library.0).filter(|library| !library.is_null()).map(|library| libc::dlsym(library, $name.as_ptr())) {
            Some(found) if !found.is_null() => {
                let function = std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> c_int>(found);
                $crate::nn::kernels::torch::cuda::library::checked($name, function($($argument),*))
            }
            _ => Err(format!("CUDA's function {} is missing", $name.to_string_lossy())),
        }
    };
}
pub(super) use call;

pub fn checked(name: &CStr, status: c_int) -> Result<(), String> {
    match status {
        0 => Ok(()),
        2 => Err(format!("{} is out of memory", name.to_string_lossy())),
        _ => Err(format!(
            "{} failed with error {status}",
            name.to_string_lossy()
        )),
    }
}
