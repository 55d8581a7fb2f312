//! Numbers as C, Python and Fortran print them, and when two are close.

#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    /// A fraction of the expected value.
    pub relative: f64,
    pub absolute: f64,
}

/// How many bytes of `text` spell a number, if it starts with one.
pub fn length(text: &[u8]) -> Option<usize> {
    let digits =
        |from: usize| text.iter().skip(from).take_while(|byte| byte.is_ascii_digit()).count();
    let sign = |at: usize| usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let whole = digits(sign(0));
    let mut end = sign(0) + whole;
    let has_point = text.get(end) == Some(&b'.');
    let fraction = if has_point { digits(end + 1) } else { 0 };
    if whole + fraction == 0 {
        return None;
    }
    end += usize::from(has_point) + fraction;
    match text.get(end) {
        // Fortran always prints a point, and `12d4` is more likely hexadecimal.
        Some(letter)
            if (b"eE".contains(letter) || has_point && b"dDqQ".contains(letter))
                && digits(end + 1 + sign(end + 1)) > 0 =>
        {
            end += 1 + sign(end + 1);
            Some(end + digits(end))
        }
        // Fortran drops the letter to make room for a third digit. `0.5-100` is more likely a
        // range.
        Some(b'+' | b'-')
            if whole <= 1
                && fraction >= 3
                && digits(end + 1) == 3
                && text.get(end + 4) != Some(&b'.') =>
        {
            Some(end + 4)
        }
        _ => Some(end),
    }
}

/// Integers are kept whole: a double cannot tell neighbours apart above 2^53.
enum Value {
    Integer(i128),
    Real(f64),
}

fn value(spelling: &[u8]) -> Option<Value> {
    let spelling = str::from_utf8(spelling).ok()?;
    if spelling.bytes().skip(1).all(|byte| byte.is_ascii_digit()) && !spelling.starts_with('.') {
        return spelling.parse().ok().map(Value::Integer);
    }
    let real: f64 = spelling.parse().ok().or_else(|| {
        let mut spelling = spelling.replace(['d', 'D', 'q', 'Q'], "e");
        if !spelling.contains(['e', 'E']) {
            spelling.insert(spelling.rfind(['+', '-'])?, 'e');
        }
        spelling.parse().ok()
    })?;
    real.is_finite().then_some(if real.fract() == 0.0 && real.abs() < 1e30 {
        Value::Integer(real as i128)
    } else {
        Value::Real(real)
    })
}

impl Tolerance {
    /// NaN, the infinities and integers beyond 128 bits agree only with their own spelling.
    pub fn accepts(self, actual: &[u8], expected: &[u8]) -> bool {
        if actual == expected {
            return true;
        }
        let Some((actual, expected)) = value(actual).zip(value(expected)) else { return false };
        let real = |value: &Value| match *value {
            Value::Integer(integer) => integer as f64,
            Value::Real(real) => real,
        };
        let distance = match (&actual, &expected) {
            (Value::Integer(a), Value::Integer(b)) => a.abs_diff(*b) as f64,
            _ => (real(&actual) - real(&expected)).abs(),
        };
        distance.is_finite()
            && (distance <= self.absolute || distance <= self.relative * real(&expected).abs())
    }

    /// Whether two lines have the same text around numbers that are close.
    pub fn accepts_line(self, actual: &[u8], expected: &[u8]) -> bool {
        let (mut actual, mut expected) =
            (Tokens { line: actual, at: 0 }, Tokens { line: expected, at: 0 });
        loop {
            match (actual.next(), expected.next()) {
                ((ours, Some(a)), (theirs, Some(b)))
                    if ours.trim_ascii_end() == theirs.trim_ascii_end() && self.accepts(a, b) => {}
                ((ours, None), (theirs, None)) => return ours == theirs,
                _ => return false,
            }
        }
    }
}

struct Tokens<'a> {
    line: &'a [u8],
    at: usize,
}

impl<'a> Tokens<'a> {
    /// The text up to the next number, and that number. Digits in `x86`, `1.2.3` or `3f9a` are
    /// text.
    fn next(&mut self) -> (&'a [u8], Option<&'a [u8]>) {
        let (line, from) = (self.line, self.at);
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.".contains(byte);
        while self.at < line.len() {
            let (start, rest) = (self.at, &line[self.at..]);
            // In fixed columns, a sign may follow the last number directly.
            let may_start =
                start == from || !is_word(&line[start - 1]) || line[..start].ends_with(b"..");
            let Some(length) = may_start.then(|| length(rest)).flatten() else {
                self.at += 1;
                continue;
            };
            self.at += length;
            let runs_on = match &rest[length..] {
                [b'.', digit, ..] => digit.is_ascii_digit(),
                // A unit may follow a fraction, as in `0.25ms`.
                [letter, ..] => letter.is_ascii_alphabetic() && !rest[..length].contains(&b'.'),
                [] => false,
            };
            if !runs_on {
                return (&line[from..start], Some(&rest[..length]));
            }
        }
        (&line[from..], None)
    }
}
