use tetherline_fixtures::simulator::Simulator;
use tetherline_platforms::BotSettings;
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::options::Options;

/// What the adapter declares when it is set up for this simulator.
pub fn get_capabilities(simulator: &dyn Simulator) -> Capabilities {
    let options =
        Options(serde_json::from_value(simulator.options()).expect("the options must be a JSON object"));
    let settings = BotSettings { kind: simulator.profile().kind.to_owned(), options, data_dir: "".into() };
    actix::System::new().block_on(async { settings.get_capabilities() }).expect("the options are valid")
}
