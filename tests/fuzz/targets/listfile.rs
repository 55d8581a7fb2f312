//! No file panics the CMake reader or its typed layer, and every argument is where it says it is.
#![no_main]

use proctor::listfile;

libfuzzer_sys::fuzz_target!(|source: &[u8]| match listfile::parse(source) {
    Ok(document) => {
        for argument in document.commands.iter().flat_map(|command| &command.arguments) {
            assert_eq!(&source[argument.span.clone()], argument.raw);
            argument.value();
        }
        listfile::tests(&document);
    }
    Err(error) => _ = listfile::position(source, error.offset),
});
