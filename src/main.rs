fn main() -> std::process::ExitCode {
    herdr_spyglass::run()
}
