//! Slurm's commands. None of them needs accounting, and no argument passes through a shell.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::Ticket;
use crate::Problem;

/// Those of some arrays' tasks that are not over yet, by array and index, and whether each is running.
pub struct Queue(HashMap<(String, usize), bool>);

impl Queue {
    pub fn of<'a>(tickets: impl Iterator<Item = &'a Ticket>) -> Result<Self, Problem> {
        let arrays: Vec<_> = tickets.map(|ticket| ticket.array.as_str()).collect::<BTreeSet<_>>().into_iter().collect();
        if arrays.is_empty() {
            return Ok(Self(HashMap::new()));
        }
        let listed = call(slurm("squeue").args([
            "--all",
            "--array",
            "--noheader",
            "--format=%j %K %T",
            "--name",
            &arrays.join(","),
        ]))?;
        let task = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [array, index, state] => Some(((array.to_owned(), index.parse().ok()?), state != "PENDING")),
            _ => None,
        };
        Ok(Self(listed.lines().filter_map(task).collect()))
    }

    pub fn holds(&self, ticket: &Ticket) -> bool {
        self.0.contains_key(&(ticket.array.clone(), ticket.index))
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let running = self.0.values().filter(|&&is_running| is_running).count();
        write!(f, "Slurm: {running} running, {} waiting", self.0.len() - running)
    }
}

/// Returns the job's id.
pub fn submit(options: &[String], script: &Path) -> Result<String, Problem> {
    let printed = call(slurm("sbatch").arg("--parsable").args(options).arg(script));
    let printed = printed.map_err(|problem| {
        problem.hint("check `[slurm]` in tripos.toml, or train on this machine with `--launcher local`")
    })?;
    Ok(printed.lines().last().and_then(|line| line.split(';').next()).unwrap_or_default().to_owned())
}

pub fn cancel(array: &str) -> Result<(), Problem> {
    call(slurm("scancel").args(["--name", array])).map(drop)
}

pub fn requeue(job: &str) -> Result<(), Problem> {
    call(slurm("scontrol").args(["requeue", job])).map(drop)
}

/// Pre-emption and `scancel` send the same signal.
pub fn is_preempted(job: &str) -> bool {
    let time = call(slurm("squeue").args(["--noheader", "--states=all", "--Format=PreemptTime", "--jobs", job]));
    time.is_ok_and(|time| time.contains(|c: char| c.is_ascii_digit()))
}

fn slurm(program: &str) -> Command {
    let mut command = Command::new(program);
    // A user's own filters would hide our jobs.
    let is_filter = |name: &str| name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_filter(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    // Out of reach of Ctrl-C, which could otherwise leave a job submitted and unknown.
    command.process_group(0);
    command
}

fn call(command: &mut Command) -> Result<String, Problem> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|cause| Problem::new(format!("cannot start `{program}`: {cause}")))?;
    let [printed, complaint] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned());
    if output.status.success() { Ok(printed) } else { Err(Problem::new(format!("`{program}` failed: {complaint}"))) }
}
