//! Core files: a small one that Proctor writes of a stopped thread, and the one that the system wrote.
//!
//! No debugger can attach to a thread that Proctor traces. With a core file it need not, and the
//! thread does not have to wait for it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{NativeEndian, ReadCache};

use super::trace;

const PAGE: u64 = 4096;
const MOST_STACK: u64 = 1 << 20;
/// A debugger finds the libraries by way of the loader's data, which lies in small mappings.
const SMALL_MAPPING: u64 = 256 << 10;
const MOST_BYTES: usize = 64 << 20;

/// The types of notes, and where the first two hold an id.
const THREAD: u32 = 1;
const PROCESS: u32 = 3;
const AUXILIARY_VECTOR: u32 = 6;
const FILES: u32 = 0x4649_4c45;
const THREAD_ID: Range<usize> = 32..36;
const PROCESS_ID: Range<usize> = 24..28;

struct Mapping<'a> {
    addresses: Range<u64>,
    /// Such as `r-xp`.
    mode: &'a str,
    offset: u64,
    path: &'a str,
}

impl<'a> Mapping<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let [range, mode, offset, _, _, path] = line.splitn(6, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let number = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = range.split_once('-')?;
        Some(Self {
            addresses: number(start)?..number(end)?,
            mode,
            offset: number(offset)?,
            path: path.trim(),
        })
    }

    /// What a debugger needs of it. A device's memory is never read.
    fn needed(&self) -> Range<u64> {
        let Range { start, end } = self.addresses;
        let is_data = !self.mode.contains('x') || self.path == "[vdso]";
        match self.mode.starts_with('r')
            && self.mode.ends_with('p')
            && !self.path.starts_with("/dev/")
        {
            true if is_data && end - start <= SMALL_MAPPING => start..end,
            true if self.offset == 0 && self.path.starts_with('/') => start..start + PAGE,
            _ => start..start,
        }
    }
}

fn words(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_ne_bytes()).collect()
}

fn note(kind: u32, mut content: Vec<u8>) -> Vec<u8> {
    let header = [5, content.len() as u32, kind].map(u32::to_ne_bytes).concat();
    content.resize(content.len().next_multiple_of(4), 0);
    [&header[..], b"CORE\0\0\0\0", &content].concat()
}

fn notes(thread: i32, mappings: &[Mapping]) -> io::Result<Vec<u8>> {
    let (mut status, mut process) = (vec![0; 112], vec![0; 136]);
    status[THREAD_ID].copy_from_slice(&thread.to_ne_bytes());
    status.extend(trace::registers(thread)?.into_iter().chain([0; 8]));
    process[PROCESS_ID].copy_from_slice(&thread.to_ne_bytes());
    let files: Vec<&Mapping> = mappings.iter().filter(|it| it.path.starts_with('/')).collect();
    let mut list = words(&[files.len() as u64, PAGE]);
    list.extend(
        files
            .iter()
            .flat_map(|it| words(&[it.addresses.start, it.addresses.end, it.offset / PAGE])),
    );
    list.extend(files.iter().flat_map(|it| it.path.bytes().chain([0])));
    let vector = fs::read(format!("/proc/{thread}/auxv"))?;
    Ok([
        note(THREAD, status),
        note(PROCESS, process),
        note(AUXILIARY_VECTOR, vector),
        note(FILES, list),
    ]
    .concat())
}

/// A core of a stopped thread, with the stacks above these addresses and without the heap.
pub fn of_thread(thread: i32, stack_pointers: &[u64]) -> io::Result<Vec<u8>> {
    let mut header = [0; 64];
    File::open(format!("/proc/{thread}/exe"))?.read_exact(&mut header)?;
    if header[4] != 2 {
        return Err(io::Error::other("it is no 64-bit program"));
    }
    let maps = String::from_utf8_lossy(&fs::read(format!("/proc/{thread}/maps"))?).into_owned();
    let mappings: Vec<Mapping> = maps.lines().filter_map(Mapping::parse).take(60_000).collect();
    let (memory, mut content) =
        (File::open(format!("/proc/{thread}/mem"))?, notes(thread, &mappings)?);

    let start_of_content = (64 + 56 * (mappings.len() + 1)) as u64;
    let segment = |kind: u32, flags: u32, at: usize, addresses: Range<u64>, length: usize| {
        let (size, alignment) = (addresses.end - addresses.start, if kind == 1 { PAGE } else { 4 });
        let rest =
            [start_of_content + at as u64, addresses.start, 0, length as u64, size, alignment];
        [[kind, flags].map(u32::to_ne_bytes).concat(), words(&rest)].concat()
    };
    let mut segments = segment(4, 0, 0, 0..0, content.len());
    let mut pointers = stack_pointers.to_vec();
    for mapping in &mappings {
        let Range { mut start, end } = mapping.addresses;
        // After an overflow the pointer is just below its stack.
        let own =
            pointers.extract_if(.., |&mut pointer| pointer < end && mapping.mode.starts_with("rw"));
        let own: Vec<u64> = own.collect();
        let needed = match own.iter().min().zip(own.iter().max()) {
            Some((lowest, highest)) => {
                start = start.max(lowest.saturating_sub(PAGE) / PAGE * PAGE);
                start..end.min(start.max(*highest) + MOST_STACK).min(start + MOST_BYTES as u64)
            }
            None if content.len() < MOST_BYTES => mapping.needed(),
            None => start..start,
        };
        let mut bytes = vec![0; (needed.end - needed.start) as usize];
        let length = memory.read_at(&mut bytes, start).unwrap_or(0);
        let flags = [('r', 4), ('w', 2), ('x', 1)]
            .map(|(letter, bit)| bit * u32::from(mapping.mode.contains(letter)));
        segments.extend(segment(1, flags.iter().sum(), content.len(), start..end, length));
        content.extend(&bytes[..length]);
    }
    // The program's own header has the machine. It gets the type of a core, and these segments.
    header[16..18].copy_from_slice(&4_u16.to_ne_bytes());
    header[24..48].copy_from_slice(&words(&[0, 64, 0]));
    header[54..]
        .copy_from_slice(&[56, mappings.len() as u16 + 1, 0, 0, 0].map(u16::to_ne_bytes).concat());
    Ok([&header[..], &segments, &content].concat())
}

/// The file in which the system has put the core of this process, which ran in `directory`.
pub fn written_by_system(pid: i32, directory: &Path) -> Option<PathBuf> {
    let pattern = fs::read_to_string("/proc/sys/kernel/core_pattern").ok()?;
    let mut pieces = pattern.trim().split('%').map(glob::Pattern::escape);
    let first = pieces.next().filter(|first| !first.starts_with('|'))?;
    let fill = |piece: String| match piece.split_at_checked(1) {
        Some(("p", rest)) => format!("{pid}{rest}"),
        Some((_, rest)) => format!("*{rest}"),
        None => "%".into(),
    };
    let name: String = [first].into_iter().chain(pieces.map(fill)).collect();
    let pattern =
        Path::new(&glob::Pattern::escape(directory.to_str()?)).join(name.replace("**", "*"));
    // Other tests may crash in the same directory, and `core_uses_pid` adds an ending.
    let patterns =
        [String::new(), format!(".{pid}")].map(|end| format!("{}{end}", pattern.display()));
    let mut files = patterns.iter().flat_map(|pattern| glob::glob(pattern)).flatten().flatten();
    files.find(|file| process_of(file) == Some(pid))
}

fn process_of(core: &Path) -> Option<i32> {
    let data = &ReadCache::new(File::open(core).ok().filter(|_| core.is_file())?);
    let elf = ElfFile64::<NativeEndian, _>::parse(data).ok()?;
    let notes = elf.elf_program_headers().first()?.notes(NativeEndian, data).ok()??;
    let process = notes.map_while(Result::ok).find(|note| note.desc().len() == 136)?;
    Some(i32::from_ne_bytes(process.desc()[PROCESS_ID].try_into().ok()?))
}
