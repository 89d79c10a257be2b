//! Reading users' text, and writing files whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::Problems;
use crate::{Error, Problem, Result};

pub(crate) const MIB: u64 = 1 << 20;
/// RACE's largest passage, with its questions, is about 10 KiB.
pub(crate) const MAX_RECORD_BYTES: u64 = 4 * MIB;

const MAX_JSON_LINES_BYTES: u64 = 2048 * MIB;

/// Unfinished files start with this, so that a crash's leftovers can be told from results.
pub(crate) const UNFINISHED: &str = ".unfinished-";

/// The most bytes that one byte of a gzip file can stand for.
const GZIP_RATIO: u64 = 1032;

/// Reads UTF-8, or whatever a byte-order mark announces, refusing more than `limit` bytes.
pub(crate) fn read_text(path: &Path, limit: u64) -> Result<String> {
    Ok(decode(path, &read_bytes(path, limit)?, encoding_rs::UTF_8)?)
}

/// A `.gz` file is unpacked, and the limit is on what it unpacks to.
pub(crate) fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, Problem> {
    let unreadable = |cause: io::Error| match is_gzip(path) && path.is_file() {
        true => Problem::in_file(path, format!("the file cannot be unpacked: {cause}"))
            .hint("download it again"),
        false => Problem::unreadable(path, cause),
    };
    let mut size = path.metadata().map_or(0, |metadata| metadata.len());
    if is_gzip(path) && size.saturating_mul(GZIP_RATIO) > limit {
        size = open(path)
            .and_then(|content| length_up_to(content, limit))
            .map_err(unreadable)?;
    }
    let mut bytes = Vec::new();
    if size <= limit {
        bytes.reserve(size as usize + 1);
        // A pipe has no size to go by.
        open(path)
            .and_then(|content| {
                content
                    .take(limit.saturating_add(1))
                    .read_to_end(&mut bytes)
            })
            .map_err(unreadable)?;
    }
    if size.max(bytes.len() as u64) > limit {
        Err(too_large(path, limit))
    } else {
        Ok(bytes)
    }
}

/// Keeps nothing, and stops just past the limit.
pub(crate) fn length_up_to(content: impl Read, limit: u64) -> io::Result<u64> {
    io::copy(&mut content.take(limit.saturating_add(1)), &mut io::sink())
}

pub(crate) fn too_large(path: &Path, limit: u64) -> Problem {
    let message = format!(
        "the file holds more than the limit of {} MiB for its kind",
        limit / MIB
    );
    Problem::in_file(path, message).hint("check that this is the right file")
}

/// A byte-order mark has the last word.
pub(crate) fn decode(
    path: &Path,
    bytes: &[u8],
    encoding: &'static Encoding,
) -> Result<String, Problem> {
    let (text, encoding, malformed) = encoding.decode(bytes);
    if malformed {
        let line = 1 + text
            .chars()
            .take_while(|&c| c != char::REPLACEMENT_CHARACTER)
            .filter(|&c| c == '\n')
            .count();
        let problem = Problem::new(format!("the file is not {} text", encoding.name()))
            .hint("save it as UTF-8");
        return Err(problem.at(format_args!("{}:{line}", path.display())));
    }
    Ok(text.into_owned())
}

/// A file's first bytes as text. It is empty for a pipe, which can be read only once, and for what cannot be read.
pub(crate) fn start_of(path: &Path, length: u64) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = open(path).and_then(|content| content.take(length).read_to_end(&mut bytes));
    }
    encoding_rs::UTF_8.decode(&bytes).0.into_owned()
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    let file = File::open(path)?;
    Ok(if is_gzip(path) {
        Box::new(flate2::read::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    })
}

pub(crate) fn is_gzip(path: &Path) -> bool {
    extension(path) == "gz"
}

/// The path that a file would have once it is unpacked.
pub(crate) fn unpacked(path: &Path) -> PathBuf {
    if is_gzip(path) {
        path.with_extension("")
    } else {
        path.to_owned()
    }
}

/// Empty, and so the working directory, if there is none.
pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// In lower case, and empty if there is none.
pub(crate) fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path, limit: u64) -> Result<T> {
    let text = read_text(path, limit)?;
    Ok(serde_json::from_str(&text).map_err(|error| json_problem(path, 0, &error))?)
}

/// Each row with its line, counted from 1. Empty lines are passed over, and every bad one is reported.
pub(crate) fn read_json_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<(usize, T)>> {
    let text = read_text(path, MAX_JSON_LINES_BYTES)?;
    let mut problems = Problems::default();
    let lines = text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty());
    let row = |(before, line)| match serde_json::from_str(line) {
        Ok(row) => Some((before + 1, row)),
        Err(error) => problems.keep(Err(json_problem(path, before, &error).into())),
    };
    let rows = lines.filter_map(row).collect();
    problems.check().map(|()| rows)
}

pub(crate) fn json_problem(path: &Path, lines_before: usize, error: &serde_json::Error) -> Problem {
    let line = error.line();
    let column = error.column();
    let cause = json_cause(error);
    let problem = match error.classify() {
        serde_json::error::Category::Eof => Problem::new("the JSON is cut off before its end")
            .hint("copy or download the file again"),
        serde_json::error::Category::Data => {
            Problem::new(format!("the JSON has the wrong shape: {cause}"))
        }
        _ if cause.contains("recursion limit") => {
            Problem::new("the JSON is nested deeper than the limit of 127 levels")
        }
        _ => Problem::new(format!("the file is not valid JSON: {cause}")),
    };
    problem.at(format_args!(
        "{}:{}:{column}",
        path.display(),
        lines_before + line
    ))
}

/// The error's message without its place.
pub(crate) fn json_cause(error: &serde_json::Error) -> String {
    error.to_string().replace(
        &format!(" at line {} column {}", error.line(), error.column()),
        "",
    )
}

/// Writes beside `path` and renames, so that readers see the old file or the whole new one.
pub(crate) fn write_whole(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    replace(path, |unfinished| {
        let mut writer = BufWriter::new(File::create(unfinished)?);
        fill(&mut writer)?;
        writer.flush()
    })
}

/// As [`write_whole`], for writers that want a path.
pub(crate) fn replace(path: &Path, fill: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        let folder = parent(path);
        fs::create_dir_all(folder)?;
        // A plain `File` follows the umask, where tempfile's own would be private to its owner.
        let unfinished = tempfile::Builder::new()
            .prefix(UNFINISHED)
            .make_in(folder, |at| File::create_new(at))?;
        let permissions = unfinished.as_file().metadata()?.permissions();
        fill(unfinished.path())?;
        fs::set_permissions(unfinished.path(), permissions)?;
        File::options()
            .write(true)
            .open(unfinished.path())?
            .sync_all()?;
        unfinished
            .persist(path)
            .map(drop)
            .map_err(|failure| failure.error)
    };
    attempt().map_err(Error::writing(path))
}

/// Fills a folder beside `path` and renames it, so that `path` is whole or absent.
pub(crate) fn create_folder(path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let unfinished = scratch_in(parent(path))?;
    fill(unfinished.path())?;
    fs::rename(unfinished.path(), path).map_err(Error::writing(path))
}

/// A new folder that is removed when it is dropped or, after a crash, with the other unfinished files.
pub(crate) fn scratch_in(parent: &Path) -> Result<tempfile::TempDir> {
    let made = fs::create_dir_all(parent).and_then(|()| {
        tempfile::Builder::new()
            .prefix(UNFINISHED)
            .tempdir_in(parent)
    });
    made.map_err(Error::writing(parent))
}

/// Every file below a folder, by its path within it, sorted.
pub(crate) fn list_files(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let mut paths = Vec::new();
    for entry in walkdir::WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
    {
        let entry = entry.map_err(|cause| Problem::unreadable(folder, cause))?;
        paths.extend(
            entry
                .path()
                .strip_prefix(folder)
                .ok()
                .filter(|_| entry.file_type().is_file())
                .map(PathBuf::from),
        );
    }
    Ok(paths)
}

/// As [`within`], for files to hand over: none is hidden, as `.git` is, or lies behind a link that leads out of the
/// folder. Those links are added to `links`.
pub(crate) fn own_within(folder: &Path, links: &mut Vec<PathBuf>) -> Result<Vec<PathBuf>, Problem> {
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut paths = Vec::new();
    let mut entries = walkdir::WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_shown);
    while let Some(entry) = entries.next() {
        match entry {
            Ok(entry) if entry.path_is_symlink() && !lies_in(folder, entry.path()) => {
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
                links.push(entry.into_path());
            }
            Ok(entry) if entry.file_type().is_file() => {
                paths.extend(entry.path().strip_prefix(folder).map(PathBuf::from))
            }
            Ok(_) => {}
            Err(cause) => match cause.path().filter(|path| path.is_symlink()) {
                // It leads nowhere, or round in a circle.
                Some(link) => links.push(link.to_owned()),
                None => return Err(Problem::unreadable(folder, cause)),
            },
        }
    }
    Ok(paths)
}

/// With every link followed.
pub(crate) fn lies_in(folder: &Path, path: &Path) -> bool {
    folder.canonicalize().is_ok_and(|folder| {
        path.canonicalize()
            .is_ok_and(|path| path.starts_with(folder))
    })
}

/// Keeps the permissions. It is not whole or absent, so it is for folders that nobody reads yet.
pub(crate) fn copy_file(from: &Path, to: &Path) -> Result<()> {
    File::open(from).map_err(|cause| Problem::unreadable(from, cause))?;
    let copied = fs::create_dir_all(parent(to)).and_then(|()| fs::copy(from, to));
    copied.map(drop).map_err(Error::writing(to))
}

/// The absolute path of something that exists. A file keeps its own name, also if it is a link.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    match (path.metadata()?.is_dir(), path.parent(), path.file_name()) {
        (false, Some(parent), Some(name)) => {
            Ok(Path::new(".").join(parent).canonicalize()?.join(name))
        }
        _ => path.canonicalize(),
    }
}

/// The relative path from a folder to something else. Both must exist.
pub(crate) fn relative_path(from: &Path, to: &Path) -> Result<PathBuf> {
    let to = real_path(to).map_err(Error::writing(to))?;
    Ok(pathdiff::diff_paths(&to, real_path(from).map_err(Error::writing(from))?).unwrap_or(to))
}

/// The bytes of a file, or of all below a folder.
pub(crate) fn size(path: &Path) -> u64 {
    let files = walkdir::WalkDir::new(path)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files
        .filter_map(|entry| entry.metadata().ok())
        .map(|metadata| metadata.len())
        .sum()
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_whole(path, |writer| {
        serde_json::to_writer_pretty(&mut *writer, value)?;
        writeln!(writer)
    })
}

pub(crate) fn write_json_lines(
    path: &Path,
    rows: impl IntoIterator<Item = impl Serialize>,
) -> Result<()> {
    write_whole(path, |writer| json_lines(writer, rows))
}

pub(crate) fn json_lines(
    writer: &mut dyn Write,
    rows: impl IntoIterator<Item = impl Serialize>,
) -> io::Result<()> {
    rows.into_iter().try_for_each(|row| {
        serde_json::to_writer(&mut *writer, &row)?;
        writeln!(writer)
    })
}

/// Whether a killed writer may have left this file. safetensors keeps a temporary file of its own.
pub(crate) fn is_unfinished(name: &str) -> bool {
    name.starts_with(UNFINISHED) || name.starts_with(".tmp")
}

/// Deletes what a killed writer left under `folder`. Only for the holder of the folder's lock.
pub(crate) fn remove_unfinished(folder: &Path) -> Result<()> {
    let entries = walkdir::WalkDir::new(folder)
        .min_depth(1)
        .contents_first(true)
        .into_iter()
        .flatten();
    entries
        .filter(|entry| is_unfinished(&entry.file_name().to_string_lossy()))
        .try_for_each(|entry| remove(entry.path()))
}

/// Deletes a file or a whole folder, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    } {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::writing(path)(cause)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("result");
        write_whole(&path, |writer| writer.write_all(b"old")).unwrap();
        let outcome = write_whole(&path, |writer| {
            writer.write_all(b"half of the n")?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(matches!(outcome, Err(Error::Write { .. })));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn text_reads_alike_under_every_byte_order_mark() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("text");
        for bytes in [
            &b"caf\xc3\xa9"[..],
            b"\xef\xbb\xbfcaf\xc3\xa9",
            b"\xff\xfec\0a\0f\0\xe9\0",
        ] {
            fs::write(&path, bytes).unwrap();
            assert_eq!(read_text(&path, MIB).unwrap(), "café");
        }
        fs::write(&path, b"one\ncaf\xe9").unwrap();
        let message = read_text(&path, MIB).unwrap_err().to_string();
        assert!(
            message.contains("not UTF-8") && message.contains("text:2"),
            "{message}"
        );
    }

    #[test]
    fn a_file_past_the_limit_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("big");
        File::create(&path).unwrap().set_len(MIB + 1).unwrap();
        assert!(
            read_text(&path, MIB)
                .unwrap_err()
                .to_string()
                .contains("limit of 1 MiB")
        );

        let path = folder.path().join("small.gz");
        let mut packer = flate2::write::GzEncoder::new(
            File::create(&path).unwrap(),
            flate2::Compression::best(),
        );
        packer
            .write_all(&vec![b' '; 2 * MIB as usize])
            .and_then(|()| packer.finish())
            .unwrap();
        assert!(
            read_text(&path, MIB)
                .unwrap_err()
                .to_string()
                .contains("limit of 1 MiB")
        );
        assert_eq!(read_text(&path, 2 * MIB).unwrap().len(), 2 * MIB as usize);
    }
}
