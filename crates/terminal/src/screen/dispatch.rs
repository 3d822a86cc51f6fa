//! Which control or sequence does what. Those that are not here are ignored.

use super::{EVERY_EIGHTH, State};
use crate::modes::Mode;
use crate::parser::{Actions, BEL, Csi};
use crate::pen::Pen;

impl Actions for State {
    #[inline]
    fn text(&mut self, bytes: &[u8]) -> usize {
        self.print_run(bytes)
    }

    fn character(&mut self, c: char) {
        self.print(c);
    }

    #[inline]
    fn control(&mut self, byte: u8) {
        match byte {
            b'\r' => self.head.col = 0,
            b'\n' | 0x0b | 0x0c => {
                self.index();
                if self.modes.has(Mode::NewLine) {
                    self.head.col = 0;
                }
            }
            b'\t' => self.tab(1),
            0x08 => self.head.col = self.col().saturating_sub(1),
            0x0e => self.head.shift = 1,
            0x0f => self.head.shift = 0,
            BEL => self.bells = self.bells.wrapping_add(1),
            _ => {}
        }
    }

    fn escape(&mut self, intermediate: u8, last: u8) {
        match (intermediate, last) {
            (0, b'7') => self.save_cursor(),
            (0, b'8') => self.restore_cursor(),
            (0, b'=' | b'>') => self.modes.set(Mode::Keypad, last == b'='),
            (0, b'D') => self.index(),
            (0, b'E') => {
                self.index();
                self.head.col = 0;
            }
            (0, b'H') => self.set_tab_stop(true),
            (0, b'M') => self.reverse_index(),
            (0, b'Z') => self.identify(),
            (0, b'c') => self.full_reset(),
            (0, b'n') => self.head.shift = 2,
            (0, b'o') => self.head.shift = 3,
            (b'#', b'8') => self.fill_with_e(),
            (b'('..=b'+', _) => self.head.line_drawing[usize::from(intermediate - b'(')] = last == b'0',
            _ => {}
        }
    }

    #[inline(always)]
    fn csi(&mut self, csi: &Csi, last: u8) {
        match (csi.marker, csi.intermediate, last) {
            (0, 0, b'm') if csi.params() == [0] => self.head.pen = Pen::PLAIN,
            (0, 0, b'm') => self.head.pen.apply(csi),
            (0, 0, _) => self.plain_csi(csi, last),
            _ => self.marked_csi(csi, last),
        }
    }

    fn osc(&mut self, body: &[u8], terminator: &'static str) {
        self.operating_system_command(body, terminator);
    }

    fn dcs(&mut self, body: &[u8]) {
        match body {
            [b'$', b'q', setting @ ..] => self.report_setting(setting),
            [b'+', b'q', names @ ..] => self.report_capabilities(names),
            _ => {}
        }
    }
}

impl State {
    fn plain_csi(&mut self, csi: &Csi, last: u8) {
        let count = csi.count(0);
        match last {
            b'@' => self.shift_cells(count, true),
            b'A' => self.up(count),
            b'B' | b'e' => self.down(count),
            b'C' | b'a' => self.go_to_col(self.head.col + count),
            b'D' => self.go_to_col(self.col().saturating_sub(count)),
            b'E' => {
                self.down(count);
                self.head.col = 0;
            }
            b'F' => {
                self.up(count);
                self.head.col = 0;
            }
            b'G' | b'`' => self.go_to_col(count - 1),
            b'H' | b'f' => self.go_to(count - 1, csi.count(1) - 1),
            b'I' => self.tab(count),
            b'J' => self.erase_in_display(csi.get(0)),
            b'K' => self.erase_in_line(csi.get(0)),
            b'L' | b'M' if (self.top..self.bottom).contains(&self.head.row) => {
                let edit = if last == b'L' { Self::insert_rows } else { Self::delete_rows };
                edit(self, self.head.row, count);
                self.head.col = 0;
            }
            b'P' => self.shift_cells(count, false),
            b'S' => self.scroll_up(count),
            b'T' if csi.params().len() == 1 => self.insert_rows(self.top, count),
            b'X' => {
                self.head.col = self.col();
                self.erase_cells(self.head.col..self.head.col + count);
            }
            b'Z' => self.back_tab(count),
            b'b' => self.repeat(count),
            b'd' => self.go_to_row(count - 1),
            b'g' if csi.get(0) == 0 => self.set_tab_stop(false),
            b'g' if csi.get(0) == 3 => self.tabs.fill(0),
            b'h' | b'l' => {
                csi.params().iter().filter_map(|&n| Mode::ansi(n)).for_each(|mode| self.modes.set(mode, last == b'h'));
            }
            b'r' => self.set_region(count - 1, csi.get(1).into()),
            b's' => self.save_cursor(),
            b't' if csi.get(0) == 22 && csi.get(1) != 1 => self.push_title(),
            b't' if csi.get(0) == 23 && csi.get(1) != 1 => self.pop_title(),
            b'u' => self.restore_cursor(),
            _ => self.answer(csi, last),
        }
    }

    fn marked_csi(&mut self, csi: &Csi, last: u8) {
        let first = csi.get(0);
        let private_modes = csi.params().iter().filter_map(|&number| Some((number, Mode::private(number)?)));
        match (csi.marker, csi.intermediate, last) {
            (b'?', 0, b'h' | b'l') => csi.params().iter().for_each(|&mode| self.set_private_mode(mode, last == b'h')),
            (b'?', 0, b'J' | b'K') => self.plain_csi(csi, last),
            (b'?', 0, b'W') if first == 5 => self.tabs = EVERY_EIGHTH,
            (b'?', 0, b's') => private_modes.for_each(|(_, mode)| self.saved_modes.put(mode, self.modes.has(mode))),
            (b'?', 0, b'r') => {
                for (number, mode) in private_modes {
                    if self.modes.has(mode) != self.saved_modes.has(mode) {
                        self.set_private_mode(number, self.saved_modes.has(mode));
                    }
                }
            }
            (b'>', 0, b'u') => self.page.kitty.push(first),
            (b'<', 0, b'u') => self.page.kitty.pop(csi.count(0)),
            (b'=', 0, b'u') => self.page.kitty.set(first, csi.count(1)),
            (b'>', 0, b'm') if first == 4 => self.modify_other_keys = csi.get(1).min(2) as u8,
            (b'>', 0, b'm') if csi.params() == [0] => self.modify_other_keys = 0,
            (b'>', 0, b'n') if first == 4 => self.modify_other_keys = 0,
            (0, b' ', b'q') if first <= 6 => self.cursor_shape = first as u8,
            (0, b'!', b'p') => self.soft_reset(),
            _ => self.answer(csi, last),
        }
    }
}
