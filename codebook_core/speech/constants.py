"""The tuned numbers of tracking. Cheap to import."""

from dataclasses import dataclass, fields

from codebook_core.settings import Constants, setting

DB, HZ, SHARE, COUNT, FACTOR = (0, 200), (1, 20_000), (0, 1), (1, 100_000), (0.001, 1000)


@dataclass(frozen=True)
class TrackingConstants(Constants):
    # The recording
    silence_level: float = setting(
        -90.0, "dB against full scale, below which a recording holds nothing.", within=(-200, 0)
    )
    ceiling_excerpts: int = setting(
        12, "Half seconds of speech on which ceilings are tried.", within=COUNT
    )
    pitch_excerpts: int = setting(8, "Excerpts in the first look at the pitch.", within=COUNT)

    # Its channel
    crosstalk_share: float = setting(
        0.001, "Of the best channel's power, below which one is crosstalk.", within=SHARE
    )
    channel_tie: float = setting(
        0.85, "Of the best channel's score, from which another is as good.", within=SHARE
    )

    # Its clipping
    clipped_share: float = setting(
        0.002, "Of the samples, which must lie on a limit for it to be mended.", within=SHARE
    )
    declipping_steps: int = setting(100, "0 leaves clipping as it is.", within=(0, 1000))

    # Its band
    sheer_cliff: float = setting(36.0, "dB of fall within 300 Hz that ends the band.", within=DB)
    hiss_cliff: float = setting(20.0, "dB of fall within 1 kHz that ends it after hiss.", within=DB)
    mirror_likeness: float = setting(
        0.35, "The correlation across an edge that shows a mirror image.", within=SHARE
    )

    # The ceiling, and which peaks are formants
    telling_pitches: tuple[float, float] = setting(
        (85.0, 330.0), "Hz, beyond which pitch says nothing of size.", within=HZ
    )
    ceiling_at_100_hz: float = setting(
        4700.0, "Hz: the ceiling that a pitch of 100 Hz suggests.", within=HZ
    )
    ceiling_pitch_exponent: float = setting(
        0.25, "The power of the pitch by which that ceiling rises.", within=SHARE
    )
    ceiling_pitch_spread: float = setting(
        0.15, "The SD of the log ceiling round what pitch suggests.", within=FACTOR
    )
    ceiling_size_spread: float = setting(
        0.12, "The SD of the log ceiling round what size suggests.", within=FACTOR
    )
    formant_jump_cost: float = setting(
        10.0, "Against a ceiling, for each Bark of jump between frames.", within=(0, 1000)
    )
    renumbering_doubt: float = setting(
        4.5, "The log odds against overruling Praat's numbering.", within=(0, 1000)
    )
    spurious_bandwidth: float = setting(
        500.0, "Hz, at which a peak is as likely spurious as not.", within=HZ
    )

    # The range of pitch
    pitch_floor_share: float = setting(
        0.75, "The floor, as a share of the median pitch.", within=SHARE
    )
    pitch_headroom: float = setting(
        1.75, "The ceiling, as a multiple of the upper quartile.", within=FACTOR
    )
    headroom_periodicity: float = setting(
        0.85, "Of frames that may raise it: a ringing formant has less.", within=SHARE
    )
    fewest_pitch_frames: int = setting(
        5, "Voiced frames needed to judge a speaker's pitch.", within=COUNT
    )
    near_hum_pitch: float = setting(
        0.1, "Within this share of a hum's pitch, a frame's is the hum's.", within=SHARE
    )

    # Creak
    creak_longest_gap: float = setting(0.05, "s between pulses.", within=(0.005, 0.1))
    creak_rise: float = setting(
        7.0, "dB by which a pulse stands above the lull before it.", within=DB
    )
    creak_weakest: float = setting(
        15.0, "dB by which it may be below the strongest within a gap.", within=DB
    )
    creak_likeness: float = setting(
        0.55, "The least correlation between neighbouring pulses.", within=SHARE
    )
    creak_sure_likeness: float = setting(
        0.75, "The correlation that one pair in a train must reach.", within=SHARE
    )
    creak_stray_margin: float = setting(
        0.2, "More correlation needed across a stray pulse.", within=SHARE
    )
    creak_fewest_pulses: int = setting(
        3, "In a train: a stop's burst has one or two.", within=(3, 100)
    )

    # Drones: hum, buzz, beeps and chords
    drone_swing: float = setting(8.0, "dB by which a steady span's level may vary.", within=DB)
    drone_new_sound: float = setting(
        8.0, "dB above a drone in any band, at which a frame holds more.", within=DB
    )
    drone_same_shape: float = setting(
        0.95, "The cosine between the amplitudes of like spectra.", within=SHARE
    )
    drone_same_level: float = setting(3.0, "dB within which a drone is running on.", within=DB)
    drone_faded: float = setting(
        0.25, "The share of its power at which a drone is over.", within=SHARE
    )
    drone_background: float = setting(
        20.0, "dB below the rest, at which any steady sound is the room's.", within=DB
    )
    partial_prominence: float = setting(
        10.0, "dB by which a partial stands above its surroundings.", within=DB
    )
    partial_range: float = setting(
        70.0, "dB by which a partial may be below the strongest.", within=DB
    )
    faint_drone_coherence: float = setting(
        0.85, "Is enough for a sound in the background.", within=SHARE
    )
    drone_drift: float = setting(
        0.01, "Coherence that a machine may lose: a voice's jitter takes more.", within=SHARE
    )
    brief_drone_frames: int = setting(
        50, "For less than this, a voice can keep nearly still.", within=COUNT
    )
    brief_drone_coherence: float = setting(0.995, "So a brief drone needs this much.", within=SHARE)
    brief_drone_share: float = setting(
        0.95, "Of its power in partials, as a deep voice's formants pass for some.", within=SHARE
    )
    mains_slack: float = setting(
        1.5, "Hz by which partials may miss the mains' harmonics.", within=(0, 25)
    )
    square_kurtosis: float = setting(
        1.3, "Below it is a square wave, which has 1. A sine has 1.5.", within=FACTOR
    )
    pure_tone_reach: float = setting(200.0, "Hz round a pure tone that belong to it.", within=HZ)
    pure_tone_rest: float = setting(
        40.0, "dB down, for all that lies beyond that reach.", within=DB
    )

    # Steady sounds that are vowels
    regular_harmonics: float = setting(
        0.7, "The share of partials that are the next harmonic.", within=SHARE
    )
    roughest_harmonics: float = setting(
        4.0, "dB for each 100 Hz of pitch: their median second difference.", within=DB
    )
    dense_prominence: float = setting(
        6.0, "dB by which formants stand out, below `dense_pitch`.", within=DB
    )
    sketched_prominence: float = setting(2.0, "dB by which they stand out above it.", within=DB)
    dense_pitch: float = setting(
        140.0, "Hz, above which harmonics miss the formants' peaks.", within=HZ
    )
    sparse_pitch: float = setting(
        280.0, "Hz, above which they are too few to outline formants.", within=HZ
    )
    sparse_bend: float = setting(
        1.5, "dB RMS by which such harmonics stray from a plain slope.", within=DB
    )
    steepest_tone: float = setting(
        15.0, "dB an octave: a tone's harmonics fall more slowly.", within=DB
    )
    distortion_level: float = setting(
        40.0, "dB below the strongest harmonic, past which the rest are distortion.", within=DB
    )
    aliased_share: float = setting(
        0.3, "Of a high vowel's power, that may lie between its harmonics.", within=SHARE
    )
    fewest_voice_frames: int = setting(
        50, "That show a voice, beside which a held vowel may be a beep.", within=COUNT
    )
    beep_pitch_ratio: float = setting(
        1.2, "Beyond that voice's range, at which it is one.", within=FACTOR
    )

    # Recordings with no voice. A whisper's F1 rings like a pitch, but high, faint and fitful
    drone_stray_frames: int = setting(
        10, "No more voiced frames than this are only a drone's edges.", within=COUNT
    )
    louder_than_drone: float = setting(6.0, "dB above the drone, at which they are not.", within=DB)
    syllable_level: float = setting(12.0, "dB above the room.", within=DB)
    fewest_syllable_frames: int = setting(20, "That show speech.", within=COUNT)
    syllable_variety: float = setting(
        3.0, "dB: the SD of their spectral slope, less in bursts of noise.", within=DB
    )
    voice_periodicity: float = setting(0.7, "Above this, a frame is clearly voiced.", within=SHARE)
    lowest_whisper_ring: float = setting(
        250.0, "Hz, below which a pitch is no whisper's F1.", within=HZ
    )
    sustained_pitch_step: float = setting(
        0.05, "The share by which a sustained pitch changes in a frame.", within=SHARE
    )
    sustained_pitch_frames: int = setting(6, "How long it must do so.", within=COUNT)
    voice_sustained_share: float = setting(
        0.05, "Of loud frames: so many sustained show a voice.", within=SHARE
    )
    voice_clear_share: float = setting(
        0.35, "Of loud frames: so many clear show a voice.", within=SHARE
    )
    voice_pulsed_share: float = setting(
        0.3, "Of loud frames: so many creaky show a voice.", within=SHARE
    )

    # A frame's weight. A pair is where it starts to rise, and where it is full
    quietest_trusted: float = setting(
        -30.0, "dB against the loud frames nearby, at which trust ends.", within=(-200, -6)
    )
    nearby_speech: float = setting(
        2.0, "s either way, in which those loud frames are sought.", within=(0, 3600)
    )
    quietest_turn: float = setting(
        12.0, "dB below the loud speech, down to which a turn sets its own level.", within=DB
    )
    vowel_level_range: float = setting(
        15.0, "dB below the loudest frames, within which most are vowels.", within=(1, 200)
    )
    trust_above_noise: tuple[float, float] = setting(
        (-3.0, 20.0), "dB above the room's noise.", within=(-200, 200)
    )
    trust_periodicity: tuple[float, float] = setting(
        (0.1, 0.8), "The frame's periodicity.", within=SHARE
    )
    trust_above_hum: tuple[float, float] = setting(
        (3.0, 12.0), "dB above a hum that runs under the speech.", within=DB
    )
    hum_swing: float = setting(6.0, "dB by which one hum's frames differ.", within=DB)
    hiss_balance: tuple[float, float] = setting(
        (-5.0, 5.0), "dB of hiss above the voice's band, for sibilance.", within=(-200, 200)
    )
    faintest_hiss: float = setting(40.0, "dB below the loud vowels, for sibilance.", within=DB)
    hiss_above_room: float = setting(5.0, "dB by which it must pass the room's hiss.", within=DB)
    full_hiss: float = setting(15.0, "dB above both, at which it counts fully.", within=(1, 200))

    # A frame's voicing
    voicing_periodicity: tuple[float, float] = setting(
        (0.05, 0.85), "The periodicity for no voicing, and for full voicing.", within=SHARE
    )
    whistle_pitch: float = setting(
        1.9, "Times the usual pitch, above which a rough frame is noise.", within=FACTOR
    )
    rough_voice_reach: float = setting(
        0.05, "Seconds from a pitch in which a loud frame is voice too.", within=(0, 1)
    )
    rough_voice_level: float = setting(
        16.0, "dB below that pitched frame which such a frame may lie.", within=DB
    )
    rough_voice_balance: float = setting(
        15.0, "dB by which its voice's band must outweigh its hiss.", within=DB
    )

    # A row's weight, in a table of formants
    table_steady_step: float = setting(
        65.0, "Hz in a frame: peaks fitted to noise seldom move less.", within=HZ
    )
    table_usual_bandwidth: float = setting(
        140.0, "Hz: about the median of B1 and B2 in Praat's steady rows.", within=HZ
    )
    table_fewest_steady: float = setting(
        0.02, "Of the audible rows: fewer may all be noise, and show no scale.", within=SHARE
    )
    table_full_level: float = setting(
        -5.0, "dB against the loud rows nearby, at which trust is full.", within=(-5.5, 20)
    )
    table_held_b2: tuple[float, float] = setting(
        (1.5, 2.5), "Times the usual bandwidth: B2 that saves a still row, and not.", within=FACTOR
    )
    table_sharp_b1: tuple[float, float] = setting(
        (1.5, 4.0), "Times the usual bandwidth: B1 that is sharp, and that is noise.", within=FACTOR
    )
    table_sharp_b2: tuple[float, float] = setting(
        (3.0, 6.5), "The same of B2, which at most halves the weight.", within=FACTOR
    )

    def check(self) -> None:
        for spec in fields(self):
            if isinstance(pair := getattr(self, spec.name), tuple):
                self.refuse(pair[0] >= pair[1], f"`{spec.name}` must rise, and is {pair}")


TRACKING = TrackingConstants()
