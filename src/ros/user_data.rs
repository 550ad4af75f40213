//! The `key=value;` pairs that ROS 2 keeps in the user data of participants and endpoints.

pub(super) fn pair(key: &str, value: impl std::fmt::Display) -> Vec<u8> {
    format!("{key}={value};").into_bytes()
}

pub(super) fn find<'a>(user_data: &'a [u8], key: &str) -> Option<&'a [u8]> {
    user_data.split(|&byte| byte == b';').find_map(|pair| pair.strip_prefix(key.as_bytes())?.strip_prefix(b"="))
}
