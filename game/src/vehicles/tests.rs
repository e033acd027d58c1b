//! The physics against closed forms, through the rounding that every command ends with. The
//! constants are those of docs/vehicles.md, written out again.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use slackline_throttle::Micros;

use super::*;
use crate::{Input, Mode};

const CALM: Weather = Weather {
    wind: [0; 2],
    current: [0; 2],
};
/// C·½ρA.
const SAIL: f64 = 1.2 * 0.5 * 1.225;

/// Far from every island.
fn at_sea(speed: f64) -> Vehicle {
    Vehicle {
        x: -110.0,
        y: -50.0,
        speed,
        ..Vehicle::default()
    }
}

fn on_the_strip(speed: f64) -> Vehicle {
    Vehicle {
        x: -900.0,
        speed,
        ..Vehicle::default()
    }
}

fn run(mode: Mode, from: Vehicle, input: Input, weather: Weather, seconds: f64) -> Vehicle {
    let mut body = from.body();
    for _ in 0..(seconds / 0.016).round() as usize {
        mode.step(&mut body, input, weather, Micros::millis(16));
    }
    body.into()
}

#[track_caller]
fn near(actual: f64, expected: f64, share: f64) {
    assert!(
        (actual - expected).abs() <= expected.abs() * share,
        "{actual} against {expected}"
    );
}

#[test]
fn the_series_agrees_with_the_systems_sine() {
    for angle in (-1000..1000).map(|step| f64::from(step) / 97.0) {
        let (sin, cos) = sin_cos(angle);
        assert!((sin - angle.sin()).abs() < 1e-12 && (cos - angle.cos()).abs() < 1e-12);
    }
}

#[test]
fn a_becalmed_boat_slows_as_quadratic_drag_says() {
    for seconds in [2.0, 8.0, 32.0] {
        let boat = run(Mode::Sailing, at_sea(6.0), Input::default(), CALM, seconds);
        let slowed = 1.0 + 6.0 * seconds / (2.0 * 20.0);
        near(boat.speed, 6.0 / slowed, 0.003);
        near(boat.x + 110.0, 2.0 * 20.0 * slowed.ln(), 0.003);
    }
}

#[test]
fn before_the_wind_the_sail_and_the_drag_balance() {
    let weather = Weather {
        wind: [8000, 0],
        ..CALM
    };
    for (control, degrees) in [(0, 45.0f64), (127, 85.0)] {
        let boat = run(
            Mode::Sailing,
            at_sea(0.0),
            Input::moving(0, control),
            weather,
            48.0,
        );
        // With α = 180° − θ, SAIL·sin²θ·(8 − v)² = ½v².
        let ratio = (2.0 * SAIL).sqrt() * degrees.to_radians().sin();
        // Speed is kept in 0.1 mm/s, so it stops rising where a command adds under half of that:
        // up to 10 mm/s short.
        near(boat.speed, 8.0 * ratio / (1.0 + ratio), 0.003);
    }
}

#[test]
fn the_sail_pulls_by_the_formula_on_every_heading() {
    let weather = Weather {
        wind: [2000, -9000],
        current: [600, 300],
    };
    let (mut drawing, mut flapping) = (0, 0);
    for heading in (-31..32).map(|step| f64::from(step) / 10.0) {
        for control in [-127, -40, 0, 90, 127] {
            let before = Vehicle {
                heading,
                ..at_sea(3.0)
            };
            let after = sailing::step(before, Input::moving(0, control), weather, 0.001);
            let air = (
                2.0 - 0.6 - 3.0 * heading.cos(),
                -9.0 - 0.3 - 3.0 * heading.sin(),
            );
            let downwind = air.1.atan2(air.0);
            let off_the_bow = (downwind + PI - heading).cos().acos();
            let theta = (45.0 + 40.0 * f64::from(control) / 127.0).to_radians();
            let alpha = (off_the_bow - theta).max(0.0);
            let force = SAIL * alpha.sin() * air.0.hypot(air.1).powi(2);
            near(
                (after.speed - 3.0) / 0.001,
                (force * theta.sin() - 4.5) / 20.0,
                1e-6,
            );
            // The sail is drawn at that same angle to the wind.
            let boom = sailing::boom(
                &Vehicle {
                    power: control,
                    ..before
                },
                weather,
            );
            assert!(((boom - downwind).cos() - alpha.cos()).abs() < 1e-9);
            *(if alpha > 0.0 {
                &mut drawing
            } else {
                &mut flapping
            }) += 1;
        }
    }
    assert!(drawing > 100 && flapping > 30);
}

#[test]
fn the_rudder_sets_a_circle_whatever_the_speed() {
    for (speed, control) in [(4.0, 127), (8.0, 127), (8.0, -64)] {
        let boat = run(
            Mode::Sailing,
            at_sea(speed),
            Input::moving(control, 0),
            CALM,
            2.4,
        );
        let radius = 1.0 / (0.4 * (35.0 * f64::from(control) / 127.0).to_radians().sin());
        let centre = circle(-110.0, -50.0 + radius, 0.0);
        near(boat.distance(centre), radius.abs(), 0.005);
        assert!(boat.distance(circle(-110.0, -50.0, 0.0)) > 6.0);
    }
}

#[test]
fn a_current_carries_the_boat_and_its_wind_with_it() {
    let sail = |wind, current| {
        run(
            Mode::Sailing,
            at_sea(0.0),
            Input::moving(5, 0),
            Weather { wind, current },
            8.0,
        )
    };
    let (still, carried) = (sail([0, -8000], [0, 0]), sail([500, -8250], [500, -250]));
    near(carried.speed, still.speed, 1e-4);
    near(carried.x - still.x, 4.0, 0.002);
    near(carried.y - still.y, -2.0, 0.002);
}

#[test]
fn an_island_stops_a_boat_once_and_a_buoy_counts_once() {
    let (weather, input) = (
        Weather {
            wind: [0, -8000],
            ..CALM
        },
        Input::default(),
    );
    let from = |x, y| Vehicle {
        x,
        y,
        ..at_sea(5.0)
    };
    let aground = run(Mode::Sailing, from(-50.0, 4.0), input, weather, 8.0);
    assert_eq!((aground.x, aground.collisions), (-41.5, 1));
    assert_eq!(
        run(Mode::Sailing, from(70.0, 0.0), input, weather, 8.0).score,
        1
    );
    assert_eq!(
        run(Mode::Sailing, from(70.0, 7.0), input, weather, 8.0).score,
        0
    );
}

#[test]
fn the_car_gathers_speed_as_a_hyperbolic_tangent() {
    for seconds in [0.8, 4.0, 24.0] {
        let car = run(
            Mode::JetCar,
            on_the_strip(0.0),
            Input::moving(0, 127),
            CALM,
            seconds,
        );
        let time = seconds * 20.0 / 50.0;
        near(car.speed, 50.0 * time.tanh(), 0.003);
        near(car.x + 900.0, 50.0 * 50.0 / 20.0 * time.cosh().ln(), 0.003);
    }
}

#[test]
fn the_car_brakes_to_a_stop_and_turns_at_its_grip() {
    let stopped = run(
        Mode::JetCar,
        on_the_strip(50.0),
        Input::moving(0, -127),
        CALM,
        4.0,
    );
    assert_eq!(stopped.speed, 0.0);
    near(stopped.x + 900.0, 50.0 * 50.0 / 40.0 * 2f64.ln(), 0.01);
    let turned = run(
        Mode::JetCar,
        on_the_strip(50.0),
        Input::moving(127, 127),
        CALM,
        0.8,
    );
    let radius: f64 = 50.0 * 50.0 / 30.0;
    near(
        turned.y,
        radius * (1.0 - (50.0 * 0.8 / radius).cos()),
        0.005,
    );
}

#[test]
fn the_longest_command_does_not_jump_an_obstacle() {
    for (y, collisions) in [(2.4, 1), (2.6, 0)] {
        // Five metres a command, from 2.5 before it to 2.5 past it.
        let obstacle = Some(circle(-897.5, y, 1.5));
        let car = Vehicle {
            obstacle,
            ..on_the_strip(50.0)
        };
        assert_eq!(
            jet_car::step(car, Input::moving(0, 127), 0.1).collisions,
            collisions
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn no_vehicle_enters_an_island_or_leaves_the_course(
        mode in prop::sample::select(&Mode::ALL[1..]),
        seat in 0..16usize,
        quantum in 4000..=100_000i64,
        moves in prop::collection::vec(any::<(i8, i8)>(), 40),
    ) {
        let (mut body, [east, north]) = (mode.spawn(seat, 0), mode.half_size());
        let weather = Weather { wind: [9000, -6000], current: [700, 0] };
        for (x, y) in moves {
            for _ in 0..60 {
                mode.step(&mut body, Input::moving(x / 4, y), weather, Micros::new(quantum));
                let vehicle = Vehicle::from(body);
                prop_assert_eq!(vehicle.body(), body);
                prop_assert!(vehicle.x.abs() <= east && vehicle.y.abs() <= north);
                prop_assert!(mode != Mode::Sailing || sailing::ISLANDS.iter()
                    .all(|&island| vehicle.distance(island) > island.radius + 1.499));
            }
        }
    }

    #[test]
    fn whatever_a_snapshot_holds_can_be_predicted_and_drawn(
        place in prop::array::uniform5(-1_048_575..1_048_575i32),
        (yaw, pitch, health, dash_wait, fire_wait) in any::<(u16, i16, u8, u16, u16)>(),
        (wind, current) in any::<([i32; 2], [i32; 2])>(),
    ) {
        let [x, y, vx, vy, height] = place;
        for &mode in &Mode::ALL[1..] {
            let mut body = Body { x, y, vx, vy, height, yaw, pitch, health, dash_wait, fire_wait, ..Body::default() };
            mode.coast(&mut body, Micros::millis(250));
            for _ in 0..255 {
                mode.step(&mut body, Input::moving(-128, -128), Weather { wind, current }, Micros::millis(100));
            }
            prop_assert!((0.0..=MAX_SPEED).contains(&Vehicle::from(body).speed));
            prop_assert!(f64::from(body.y).abs() <= mode.half_size()[1] * 1e3);
        }
    }
}
