//! A Redis server that one test can stop and start.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

pub struct Server {
    pub port: u16,
    process: Child,
}

impl Server {
    pub fn start() -> Self {
        let free_port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self::start_on(free_port)
    }

    pub fn start_on(port: u16) -> Self {
        let program = std::env::var("RESILIX_TEST_REDIS_SERVER").expect("run integrations/test-with-servers");
        let options = ["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""];
        let process = Command::new(program).args(options).stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { port, process };
        let mut log = BufReader::new(server.process.stdout.as_mut().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains("Ready to accept")), "Redis did not start");
        server
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
