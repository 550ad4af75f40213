//! Makes text from files and peers safe to show on one line.

/// Whether a character could steer a terminal, end a line or reorder the text around it.
pub(super) fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Spells out the unprintable characters.
pub(super) fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) { safe.extend(character.escape_default()) } else { safe.push(character) }
    }
    safe
}
