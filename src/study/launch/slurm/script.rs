//! The batch script of an array.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Problem;
use crate::base::machine::SlurmSettings;

/// Task `i` trains the `i`th of `trials`, with this very program and in this working directory.
pub fn render<'a>(
    settings: &SlurmSettings,
    trials: impl Iterator<Item = &'a Path>,
) -> Result<Vec<u8>, Problem> {
    let found = env::current_dir().and_then(|folder| Ok((folder, env::current_exe()?)));
    let (folder, program) =
        found.map_err(|cause| Problem::new(format!("cannot tell where Tripos runs: {cause}")))?;
    let quoted = |path: &Path| {
        shlex::bytes::try_quote(path.as_os_str().as_bytes())
            .expect("a path has no NUL")
            .into_owned()
    };
    let trials: Vec<_> = trials.map(quoted).collect();
    let parts: [&[u8]; 9] = [
        // The warning of the time limit would kill a program that is still starting.
        b"#!/bin/bash\nset -e\ntrap '' USR1\ncd ",
        &quoted(&folder),
        b"\n",
        &settings.setup.join("\n").into_bytes(),
        b"\nexport HF_HUB_OFFLINE=1\ntrials=(\n",
        &trials.join(&b'\n'),
        // Slurm signals only the script, so the program must take its place.
        b"\n)\nexec ",
        &quoted(&program),
        b" worker --slurm=\"${trials[$SLURM_ARRAY_TASK_ID]}\"\n",
    ];
    Ok(parts.concat())
}
