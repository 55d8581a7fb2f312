//! No spec or values file panics the reader. A NUL separates the two.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut files = input.splitn(2, |&byte| byte == 0);
    let (spec, values) = (files.next().unwrap_or_default(), files.next().unwrap_or_default());
    if let Ok((spec, _)) = proctor::spec::parse(spec, "/a/b".as_ref(), |_| Ok(values.to_vec())) {
        _ = proctor::plan::Timing::of(&spec);
    }
});
