//! Writes CMake arguments.

use crate::text::Text;

/// One quoted argument that holds the pieces as they are, and between them `code`.
pub fn quote(pieces: &[Text], code: &str) -> Vec<u8> {
    let escape = |piece: &Text| {
        piece
            .replace(b"\\", b"\\\\")
            .replace(b"\"", b"\\\"")
            .replace(b"$", b"\\$")
            .replace(b"\r", b"\\r")
    };
    [b"\"", Text::join(pieces.iter().map(escape), code).bytes(), b"\""].concat()
}
