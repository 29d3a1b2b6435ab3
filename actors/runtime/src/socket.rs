//! Unix sockets at paths of any length. An address holds only about a hundred bytes.

use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::path::Path;

/// Connects to `socket`. Returns `None` if nothing is listening.
pub fn try_connect(socket: &Path) -> io::Result<Option<UnixStream>> {
    match with_short_path(socket, |path| UnixStream::connect(path)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
        stream => stream.map(Some),
    }
}

/// Binds or connects with `open`. If the path is too long, uses a short symlink to the socket's directory.
pub fn with_short_path<T>(socket: &Path, open: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    match (open(socket), socket.parent().zip(socket.file_name())) {
        (Err(error), Some((directory, name))) if error.kind() == ErrorKind::InvalidInput => {
            let link = Path::new("/tmp").join(format!("tetherline-{:032x}", rand::random::<u128>()));
            symlink(std::path::absolute(directory)?, &link)?;
            let opened = open(&link.join(name));
            std::fs::remove_file(link)?;
            opened
        }
        (opened, _) => opened,
    }
}
