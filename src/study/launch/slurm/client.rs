//! Slurm's commands. None of them needs accounting, and no argument passes through a shell.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::array_task::ArrayTask;
use crate::Problem;
use crate::store::TrialFolder;

/// What a command's error means for trying again.
#[derive(Clone, Copy, PartialEq)]
pub enum ErrorKind {
    /// The controller did not answer in time, though it may have done what was asked.
    Transient,
    /// The user has as many jobs as a limit allows.
    SubmitLimit,
    /// Some limit is in the way, and perhaps not the one on jobs.
    Policy,
    Fatal,
}

impl ErrorKind {
    pub fn from_problem(problem: &Problem) -> Self {
        let message = problem.message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        if says(&["maxsubmit", "grpsubmit", "temporarily unable to accept"]) {
            Self::SubmitLimit
        } else if says(&[
            "timed out",
            "unable to contact",
            "zero bytes",
            "temporarily unavailable",
            "connection re",
        ]) {
            Self::Transient
        } else if says(&["job submit limit"]) && !says(&["qosm", "qosg", "assocm", "assocg"]) {
            Self::Policy
        } else {
            Self::Fatal
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum JobState {
    /// Slurm cannot be asked from here.
    Submitted,
    Pending,
    Running,
}

impl JobState {
    /// By name, those of these unfinished trials that Slurm may still hold.
    pub fn query<'a>(trials: impl Iterator<Item = &'a TrialFolder>) -> HashMap<String, Self> {
        let tasks: Vec<(_, ArrayTask)> = trials
            .filter_map(|trial| Some((trial.name(), trial.slurm_task().ok()??)))
            .collect();
        let queue = Queue::query(tasks.iter().map(|(_, task)| task));
        let state = |task| {
            queue
                .as_ref()
                .map_or(Some(Self::Submitted), |queue| queue.state(task))
        };
        tasks
            .iter()
            .filter_map(|(name, task)| Some((name.clone(), state(task)?)))
            .collect()
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Pending => "queued",
            Self::Running => "running",
        }
    }
}

/// Those of some arrays' tasks that are not over yet, by array and index.
pub struct Queue(HashMap<(String, usize), JobState>);

impl Queue {
    pub fn query<'a>(tasks: impl Iterator<Item = &'a ArrayTask>) -> Result<Self, Problem> {
        let mut by_cluster = BTreeMap::<_, BTreeSet<_>>::new();
        for task in tasks {
            by_cluster
                .entry(task.cluster.as_deref())
                .or_default()
                .insert(task.array.as_str());
        }
        let parse = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [array, index, state] => {
                let state = if state == "PENDING" {
                    JobState::Pending
                } else {
                    JobState::Running
                };
                Some(((array.to_owned(), index.parse().ok()?), state))
            }
            _ => None,
        };
        let mut states = HashMap::new();
        for (cluster, arrays) in by_cluster {
            let names = Vec::from_iter(arrays).join(",");
            let arguments = [
                "--all",
                "--array",
                "--noheader",
                "--format=%j %K %T",
                "--name",
                &names,
            ];
            states.extend(
                run(cluster_command("squeue", cluster).args(arguments))?
                    .lines()
                    .filter_map(parse),
            );
        }
        Ok(Self(states))
    }

    /// None if the task is over, or was never accepted.
    pub fn state(&self, task: &ArrayTask) -> Option<JobState> {
        self.0.get(&(task.array.clone(), task.index)).copied()
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let running = self
            .0
            .values()
            .filter(|&&state| state == JobState::Running)
            .count();
        write!(
            f,
            "Slurm: {running} running, {} waiting",
            self.0.len() - running
        )
    }
}

pub struct JobId {
    pub id: String,
    /// Only under `--clusters`.
    pub cluster: Option<String>,
}

pub fn submit(options: &[String], script: &Path) -> Result<JobId, Problem> {
    let stdout = run(cluster_command("sbatch", None)
        .arg("--parsable")
        .args(options)
        .arg(script));
    let stdout = stdout.map_err(|problem| {
        problem.hint(
            "check `[slurm]` in tripos.toml, or train on this machine with `--launcher local`",
        )
    })?;
    let mut parts = stdout
        .lines()
        .last()
        .unwrap_or_default()
        .split(';')
        .map(String::from);
    Ok(JobId {
        id: parts.next().unwrap_or_default(),
        cluster: parts.next(),
    })
}

pub fn cancel(array: &str, cluster: Option<&str>) -> Result<(), Problem> {
    run(cluster_command("scancel", cluster).args(["--name", array])).map(drop)
}

pub fn requeue(job: &str) -> Result<(), Problem> {
    run(local_command("scontrol").args(["requeue", job])).map(drop)
}

/// Pre-emption and `scancel` send the same signal.
pub fn is_preempted(job: &str) -> bool {
    let time = run(local_command("squeue").args([
        "--noheader",
        "--states=all",
        "--Format=PreemptTime",
        "--jobs",
        job,
    ]));
    time.is_ok_and(|time| time.contains(|c: char| c.is_ascii_digit()))
}

/// A task asks its own cluster, whichever ones the user's shell names.
fn local_command(program: &str) -> Command {
    let mut command = cluster_command(program, None);
    command.env_remove("SLURM_CLUSTERS");
    command
}

fn cluster_command(program: &str, cluster: Option<&str>) -> Command {
    let mut command = Command::new(program);
    command.args(cluster.map(|cluster| format!("--clusters={cluster}")));
    // A user's own filters would hide our jobs.
    let is_filter = |name: &str| name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_filter(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    // Out of reach of Ctrl-C, which could otherwise leave a job submitted and unknown.
    command.process_group(0);
    command
}

fn run(command: &mut Command) -> Result<String, Problem> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .map_err(|cause| Problem::new(format!("cannot start `{program}`: {cause}")))?;
    let [stdout, stderr] = [output.stdout, output.stderr]
        .map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned());
    if output.status.success() {
        Ok(stdout)
    } else {
        Err(Problem::new(format!("`{program}` failed: {stderr}")))
    }
}
