//! Reading what macOS's `KERN_PROCARGS2` returns. This has no system call, so that it is tested everywhere.

#[derive(Debug, PartialEq)]
pub struct StartArguments {
    pub command_line: Vec<String>,
    pub environment: Vec<String>,
}

impl StartArguments {
    /// The bytes are the number of arguments, then the program's path, padding, the arguments, the variables, padding,
    /// and strings for the system's own use. Each string ends with a NUL, and the padding is made of NULs.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (count, strings) = bytes.split_first_chunk()?;
        let count = usize::try_from(i32::from_ne_bytes(*count)).ok()?;
        let text = String::from_utf8_lossy(strings);
        let mut after_path = text.split_terminator('\0').skip(1).skip_while(|string| string.is_empty());
        let command_line = after_path.by_ref().take(count).map(str::to_owned).collect();
        // A program that sets its title, as Node does, fills the rest of its arguments with NULs.
        let variables = after_path.skip_while(|string| string.is_empty()).take_while(|string| !string.is_empty());
        Some(Self { command_line, environment: variables.map(str::to_owned).collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(count: i32, strings: &str) -> Option<StartArguments> {
        StartArguments::parse(&[&count.to_ne_bytes(), strings.as_bytes()].concat())
    }

    #[test]
    fn arguments_and_variables_are_told_apart_by_the_count() {
        let found = parse(3, "/bin/a\0\0\0a\0\0B=1\0HOME=/é\0EMPTY=\0\0\0main_stack=1\0").unwrap();
        assert_eq!(found.command_line, ["a", "", "B=1"]);
        assert_eq!(found.environment, ["HOME=/é", "EMPTY="]);
    }

    #[test]
    fn a_title_in_place_of_the_arguments_leaves_the_variables_readable() {
        let found = parse(2, "/bin/node\0\0pi\0\0\0\0\0\0\0\0HOME=/h\0").unwrap();
        assert_eq!(found.command_line, ["pi", ""]);
        assert_eq!(found.environment, ["HOME=/h"]);
    }

    #[test]
    fn hidden_variables_are_empty_and_a_damaged_count_gives_nothing() {
        assert!(parse(1, "/bin/zsh\0\0-zsh\0").unwrap().environment.is_empty());
        assert_eq!(parse(-1, "/bin/a\0a\0"), None);
        assert_eq!(StartArguments::parse(b"ab"), None);
    }
}
