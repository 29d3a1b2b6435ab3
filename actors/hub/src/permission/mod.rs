//! An agent's permission requests: the text of their cards, and the grants that answer them.
//! Everything here is a pure function of plain data.

pub mod card;
pub mod grants;
pub mod settings;

use tetherline_protocol::agent::{FileChange, GrantScope, RequestDetail};

/// The parts of a `RequestSubject::Permission` that say what is requested.
#[derive(Clone, Copy)]
pub struct PermissionRequest<'a> {
    pub tool: &'a str,
    pub details: &'a [RequestDetail],
    pub scope: &'a GrantScope,
}

impl<'a> PermissionRequest<'a> {
    fn list_file_changes(self) -> impl Iterator<Item = &'a FileChange> {
        self.details.iter().filter_map(|detail| match detail {
            RequestDetail::File(change) => Some(change),
            _ => None,
        })
    }

    fn changes_files(self) -> bool {
        self.list_file_changes().next().is_some()
    }

    fn get_directory(self) -> Option<String> {
        self.details.iter().find_map(|detail| match detail {
            RequestDetail::Directory(directory) => Some(directory.clone()),
            _ => None,
        })
    }

    fn get_command(self) -> Option<&'a str> {
        self.details.iter().find_map(|detail| match detail {
            RequestDetail::Command(command) => Some(command.as_str()),
            _ => None,
        })
    }

    fn has_fields(self) -> bool {
        self.details.iter().any(|detail| matches!(detail, RequestDetail::Field { .. }))
    }
}
