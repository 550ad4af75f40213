fn main() -> spindle::Result<()> {
    spindle::interface::Generator::new("interfaces").build()
}
