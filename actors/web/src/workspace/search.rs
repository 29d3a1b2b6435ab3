//! Searching the names and the text of the files that git would not ignore. No link is followed.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use actix_web::web;
use ignore::{WalkBuilder, WalkState};
use memchr::memmem::Finder;
use serde::Serialize;
use tokio::sync::Semaphore;

use super::tree::is_binary;
use crate::error::{ApiError, ApiResult};
use crate::text;

const MAX_QUERY_CHARS: usize = 200;
const MAX_FILES: usize = 100;
const MAX_LINES_PER_FILE: usize = 5;
/// Only the start of a larger file is searched.
const MAX_READ_BYTES: u64 = 2 << 20;
const SEARCH_TIMEOUT: Duration = Duration::from_secs(10);
/// Characters shown before a match, and in all.
const LEADING_CONTEXT_CHARS: usize = 30;
const EXCERPT_CHARS: usize = 200;

#[derive(Default, Serialize)]
pub struct SearchResults {
    #[serde(rename = "files")]
    files: Vec<FileMatch>,
    /// There were more, or time ran out.
    #[serde(rename = "cut")]
    cut: bool,
}

#[derive(Serialize)]
struct FileMatch {
    #[serde(rename = "path")]
    path: String,
    /// Empty where only the name matches.
    #[serde(rename = "lines")]
    lines: Vec<LineMatch>,
}

#[derive(Debug, PartialEq, Serialize)]
struct LineMatch {
    #[serde(rename = "number")]
    number: usize,
    #[serde(rename = "text")]
    text: String,
}

/// Letter case matters only if the query has a capital.
pub async fn search_files(root: PathBuf, query: &str) -> ApiResult<SearchResults> {
    static SEARCH_PERMITS: Semaphore = Semaphore::const_new(1);
    if query.trim().is_empty() || query.contains('\n') || query.chars().count() > MAX_QUERY_CHARS {
        return Err(ApiError::bad_request(|lang| text::bad_search(lang, MAX_QUERY_CHARS)));
    }
    let matcher = Matcher::new(query);
    let permit = SEARCH_PERMITS.acquire().await;
    let work = move || {
        let _permit = permit;
        search_directory(&root, &matcher)
    };
    Ok(web::block(work).await?)
}

fn search_directory(root: &Path, matcher: &Matcher) -> SearchResults {
    let results = Mutex::new(SearchResults::default());
    let deadline = Instant::now() + SEARCH_TIMEOUT;
    let mut walker = WalkBuilder::new(root);
    walker.hidden(false).ignore(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    walker.build_parallel().run(|| {
        let results = &results;
        let mut buffers = Buffers::default();
        Box::new(move |entry| {
            let file = entry.ok().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
            let hit = file.and_then(|file| matcher.match_file(root, file.path(), &mut buffers));
            let is_timed_out = Instant::now() > deadline;
            if hit.is_none() && !is_timed_out {
                return WalkState::Continue;
            }
            let mut results = results.lock().unwrap_or_else(PoisonError::into_inner);
            results.cut |= is_timed_out || results.files.len() == MAX_FILES;
            if results.cut {
                return WalkState::Quit;
            }
            results.files.extend(hit);
            WalkState::Continue
        })
    });
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.files.sort_by_cached_key(|hit| (!matcher.is_match(&hit.path), hit.path.clone()));
    results
}

#[derive(Default)]
struct Buffers {
    content: Vec<u8>,
    folded: Vec<u8>,
}

struct Matcher {
    finder: Finder<'static>,
    folding: CaseFolding,
}

enum CaseFolding {
    None,
    Ascii,
    /// Much slower, so only for a query that needs it.
    Unicode,
}

impl Matcher {
    fn new(query: &str) -> Self {
        let folding = if query.chars().any(char::is_uppercase) {
            CaseFolding::None
        } else if query.chars().any(|c| c.is_lowercase() && !c.is_ascii()) {
            CaseFolding::Unicode
        } else {
            CaseFolding::Ascii
        };
        Self { finder: Finder::new(query).into_owned(), folding }
    }

    fn find(&self, text: &[u8], folded: &mut Vec<u8>) -> Option<usize> {
        folded.clear();
        match self.folding {
            CaseFolding::None => return self.finder.find(text),
            CaseFolding::Ascii => folded.extend(text.iter().map(u8::to_ascii_lowercase)),
            CaseFolding::Unicode => folded.extend(String::from_utf8_lossy(text).to_lowercase().bytes()),
        }
        self.finder.find(folded)
    }

    fn is_match(&self, text: &str) -> bool {
        self.find(text.as_bytes(), &mut Vec::new()).is_some()
    }

    fn match_file(&self, root: &Path, file: &Path, buffers: &mut Buffers) -> Option<FileMatch> {
        let Buffers { content, folded } = buffers;
        let path = file.strip_prefix(root).ok()?.to_string_lossy();
        content.clear();
        let read = File::open(file).and_then(|file| file.take(MAX_READ_BYTES).read_to_end(content));
        let content_matches = read.is_ok() && !is_binary(content) && self.find(content, folded).is_some();
        let lines = if content_matches { self.find_matching_lines(content, folded) } else { Vec::new() };
        (content_matches || self.find(path.as_bytes(), folded).is_some())
            .then(|| FileMatch { path: path.into_owned(), lines })
    }

    fn find_matching_lines(&self, content: &[u8], folded: &mut Vec<u8>) -> Vec<LineMatch> {
        let text = String::from_utf8_lossy(content);
        let matches = text.lines().map(str::trim).zip(1..).filter_map(|(line, number)| {
            let offset = self.find(line.as_bytes(), folded)?;
            let before = line.char_indices().take_while(|(index, _)| *index < offset).count();
            let skipped = before.saturating_sub(LEADING_CONTEXT_CHARS);
            let excerpt = line.chars().skip(skipped).take(EXCERPT_CHARS);
            Some(LineMatch {
                number,
                text: (skipped > 0).then_some('…').into_iter().chain(excerpt).collect(),
            })
        });
        matches.take(MAX_LINES_PER_FILE).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_matters_only_with_a_capital() {
        for (query, text, found) in [
            ("needle", "a NEEDLE", true),
            ("Needle", "a needle", false),
            ("école", "ÉCOLE", true),
            ("配置", "读取配置文件", true),
            ("a.c", "abc", false),
        ] {
            assert_eq!(Matcher::new(query).is_match(text), found, "{query} in {text}");
        }
    }

    #[test]
    fn long_line_is_truncated_around_the_match_at_char_boundaries() {
        let content = format!("first\r\n{}needle", "字".repeat(500));
        let lines = Matcher::new("needle").find_matching_lines(content.as_bytes(), &mut Vec::new());
        assert_eq!(
            lines,
            [LineMatch { number: 2, text: format!("…{}needle", "字".repeat(LEADING_CONTEXT_CHARS)) }]
        );
    }
}
