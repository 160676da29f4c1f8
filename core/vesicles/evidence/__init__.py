"""From a window of raw frames to its peaks: places that are brighter than the still cell by more than noise."""
